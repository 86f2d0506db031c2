//! Ctrl-C and its kin. The first asks for a checkpoint and a stop; a second Ctrl-C stops at once.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Once};
use std::time::Duration;

use kestrel_rl::{Error, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

pub(crate) const STATUS: u8 = 130;

static ASKED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

fn install() {
    let (asked, pressed) = (&*ASKED, Arc::<AtomicBool>::default());
    // Where a handler cannot be installed, the signal keeps its usual effect.
    let _ = flag::register_conditional_shutdown(SIGINT, STATUS.into(), pressed.clone());
    let _ = flag::register(SIGINT, pressed);
    let _ = [SIGINT, SIGTERM].map(|signal| flag::register(signal, asked.clone()));
    #[cfg(unix)]
    if !ignores_hang_ups() {
        let _ = flag::register(signal_hook::consts::SIGHUP, asked.clone());
    }
    std::thread::spawn(|| {
        while !is_interrupted() {
            std::thread::sleep(Duration::from_millis(500));
        }
        std::thread::sleep(Duration::from_secs(2));
        crate::output::note("finishing the step and its checkpoint; Ctrl-C again stops at once");
    });
}

/// As it does under `nohup`, which also takes the terminal away where a system does not say more.
#[cfg(unix)]
fn ignores_hang_ups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    match ignored.and_then(|bits| u128::from_str_radix(bits.trim(), 16).ok()) {
        Some(bits) => bits & 1 == 1,
        None => !std::io::IsTerminal::is_terminal(&std::io::stderr()),
    }
}

pub(crate) fn listen() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(install);
}

/// Takes the end of the standard input as an interrupt: the parent has closed it, or has died.
pub(crate) fn follow_parent() {
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        ASKED.store(true, Relaxed);
    });
}

/// Whether the command has been asked to stop. Its host may then break into an environment that hangs.
pub fn is_interrupted() -> bool {
    ASKED.load(Relaxed)
}

/// Listens from here on, if nobody does yet.
pub(crate) fn check() -> Result<()> {
    listen();
    if is_interrupted() { Err(Error::Interrupted) } else { Ok(()) }
}
