//! A process for each run, on this machine.
//!
//! Processes, because Python environments share one interpreter lock within each, and so that a run
//! that crashes takes no other with it. Each is `kestrel resume`, which stops when its input closes.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use kestrel_rl::Result;

use crate::host::{Host, RunEvent, Runners};

/// A line, or the end of one of a run's two pipes.
type Message = (usize, Option<String>);

struct Job {
    child: Child,
    open_pipes: u8,
    /// How often it has been found dead while a process of its own still held a pipe.
    lingered: u32,
}

pub(super) struct Processes<'a> {
    host: &'a dyn Host,
    at_once: usize,
    /// Those of each run.
    threads: usize,
    jobs: BTreeMap<usize, Job>,
    sender: Sender<Message>,
    messages: Receiver<Message>,
}

impl<'a> Processes<'a> {
    /// For so many runs `at_once`, which share out the `cores`.
    pub(super) fn new(host: &'a dyn Host, cores: usize, at_once: usize) -> Self {
        let (sender, messages) = channel();
        Self { host, at_once, threads: cores / at_once, jobs: BTreeMap::new(), sender, messages }
    }

    fn forward(&self, pipe: impl Read + Send + 'static, run: usize) {
        let sender = self.sender.clone();
        std::thread::spawn(move || {
            for line in BufReader::new(pipe).split(b'\n').map_while(std::io::Result::ok) {
                let _ = sender.send((run, Some(String::from_utf8_lossy(&line).into_owned())));
            }
            let _ = sender.send((run, None));
        });
    }
}

impl Runners for Processes<'_> {
    fn capacity(&self) -> usize {
        self.at_once
    }

    fn start(&mut self, run: usize, dir: &Path, flags: &[String]) -> Result<()> {
        let mut command = self.host.command();
        command.args(["resume", "--threads", &self.threads.to_string()]);
        command.args(flags).arg("--").arg(dir);
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().map_err(|error| kestrel_rl::Error::Env(error.into()))?;
        self.forward(child.stdout.take().expect("it is piped"), run);
        self.forward(child.stderr.take().expect("it is piped"), run);
        self.jobs.insert(run, Job { child, open_pipes: 2, lingered: 0 });
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        self.jobs.values_mut().for_each(|job| drop(job.child.stdin.take()));
        Ok(())
    }

    fn poll(&mut self, timeout: Duration) -> Result<Vec<(usize, RunEvent)>> {
        let (first, mut events) = (self.messages.recv_timeout(timeout), Vec::new());
        for (run, message) in first.into_iter().chain(self.messages.try_iter().take(1000)) {
            match message {
                Some(line) => events.push((run, RunEvent::Line(line))),
                None => _ = self.jobs.entry(run).and_modify(|job| job.open_pipes -= 1),
            }
        }
        self.jobs.retain(|&run, job| {
            let exit = job.exit().map(|exit| (run, RunEvent::End(exit.code(), exit.to_string())));
            exit.map(|exit| events.push(exit)).is_none()
        });
        Ok(events)
    }
}

impl Job {
    /// How it ended, once all that it wrote has been read.
    fn exit(&mut self) -> Option<ExitStatus> {
        const MAX_POLLS: u32 = 200;
        let exit = self.child.try_wait().ok()??;
        self.lingered += 1;
        (self.open_pipes == 0 || self.lingered > MAX_POLLS).then_some(exit)
    }
}
