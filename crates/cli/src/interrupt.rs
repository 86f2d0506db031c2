//! Ctrl-C and its kin. The first asks for a checkpoint and a stop; a second Ctrl-C stops at once.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use kestrel_rl::{Error, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

pub(crate) const STATUS: u8 = 130;

static ASKED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let (asked, pressed) = (Arc::<AtomicBool>::default(), Arc::<AtomicBool>::default());
    // Where a handler cannot be installed, the signal keeps its usual effect.
    let _ = flag::register_conditional_shutdown(SIGINT, STATUS.into(), pressed.clone());
    let _ = flag::register(SIGINT, pressed);
    let _ = [SIGINT, SIGTERM].map(|signal| flag::register(signal, asked.clone()));
    // `nohup` takes the terminal away, and its run must go on ignoring the hang-up.
    #[cfg(unix)]
    if std::io::IsTerminal::is_terminal(&std::io::stderr()) {
        let _ = flag::register(signal_hook::consts::SIGHUP, asked.clone());
    }
    std::thread::spawn(|| {
        while check().is_ok() {
            std::thread::sleep(Duration::from_millis(500));
        }
        std::thread::sleep(Duration::from_secs(2));
        crate::note("finishing the step and its checkpoint; Ctrl-C again stops at once");
    });
    asked
});

pub(crate) fn listen() {
    LazyLock::force(&ASKED);
}

/// Takes the end of the standard input as an interrupt: the parent has closed it, or has died.
pub(crate) fn follow_parent() {
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        ASKED.store(true, Relaxed);
    });
}

pub(crate) fn check() -> Result<()> {
    if ASKED.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
}
