//! `--seeds`: a process for each seed, as many at a time as there are cores to use.
//!
//! Processes, because Python environments share one interpreter lock within each.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::Read;
use std::process::{Child, Stdio};
use std::time::Duration;

use kestrel_rl::host::holds_run;
use kestrel_rl::{Error, Result};

use crate::args::Train;
use crate::{Host, interrupt, note, say, train};

/// Returns the exit status: 0 only if every seed's is. Results come in the order of the seeds.
pub(crate) fn train(arguments: &Train, typed: &[OsString], host: &dyn Host) -> Result<u8> {
    let seeds = arguments.seeds.as_ref().map_or(&[][..], |seeds| &seeds.0);
    let mut agent = train::agent(arguments, train::settings(arguments)?, host)?;
    let cores = agent.settings().run()?.thread_count();
    let parent = arguments.out.clone().map_or_else(|| train::new_dir(&mut agent, ""), Ok)?;
    drop(agent);
    let dir = |seed: u64| parent.join(format!("seed-{seed}"));
    let mut dirs = seeds.iter().map(|&seed| dir(seed)).chain([parent.clone()]);
    if let Some(taken) = dirs.find(|dir| holds_run(dir)) {
        let taken = taken.display();
        return Err(Error::Invalid(format!(
            "{taken} holds a run already; choose another --out, or `kestrel resume` each seed's directory"
        )));
    }

    let at_once = cores.min(seeds.len());
    let start = |seed: u64| {
        let mut command = host.command();
        command.args(["train", "--as-child", &seed.to_string(), &(cores / at_once).to_string()]);
        command.arg(dir(seed)).args(&typed[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = command.spawn().map_err(|error| format!("cannot start seed {seed}: {error}"));
        child.map(|child| Job::new(seed, child)).map_err(|cause| Error::Env(cause.into()))
    };
    interrupt::listen();
    let (mut waiting, mut jobs, mut status) = (seeds.iter(), VecDeque::<Job>::new(), 0);
    loop {
        let is_interrupted = interrupt::check().is_err();
        if is_interrupted {
            jobs.iter_mut().for_each(|job| drop(job.child.stdin.take()));
        }
        let running =
            jobs.iter_mut().filter_map(|job| job.status().is_none().then_some(())).count();
        for &seed in waiting.by_ref().take(if is_interrupted { 0 } else { at_once - running }) {
            jobs.push_back(start(seed)?);
        }
        match jobs.front_mut().map(Job::status) {
            None if is_interrupted => {
                let left: Vec<_> = waiting.map(u64::to_string).collect();
                if !left.is_empty() {
                    let (left, parent) = (left.join(","), parent.display());
                    note(format_args!("to run the rest, train with --seeds {left} --out {parent}"));
                }
                return Ok(interrupt::STATUS);
            }
            None => return Ok(status),
            Some(None) => std::thread::sleep(Duration::from_millis(5)),
            Some(Some(own)) => {
                status = status.max(own);
                jobs.pop_front().map_or(Ok(()), |job| job.report(own))?;
            }
        }
    }
}

struct Job {
    seed: u64,
    child: Child,
    output: std::thread::JoinHandle<Vec<u8>>,
}

impl Job {
    fn new(seed: u64, mut child: Child) -> Self {
        let mut pipe = child.stdout.take().expect("it is piped");
        let output = std::thread::spawn(move || {
            let mut bytes = Vec::new();
            let _ = pipe.read_to_end(&mut bytes);
            bytes
        });
        Self { seed, child, output }
    }

    fn status(&mut self) -> Option<u8> {
        match self.child.try_wait().map(|status| status.map(|status| status.code())) {
            Ok(None) => None,
            Ok(Some(Some(code @ (0 | 2 | 130)))) => Some(code as u8),
            _ => Some(1),
        }
    }

    fn report(mut self, status: u8) -> Result<()> {
        if let (1 | 2, Ok(exit)) = (status, self.child.wait()) {
            note(format_args!("seed {}: failed ({exit})", self.seed));
        }
        String::from_utf8_lossy(&self.output.join().unwrap_or_default()).lines().try_for_each(say)
    }
}
