//! The `kestrel` command, as a library for its two hosts: the binary and the Python package.
//! Nothing here is a stable interface.

mod args;
mod data;
mod envs;
mod eval;
mod folder;
mod grid;
mod host;
mod interrupt;
mod list;
mod memory;
mod output;
mod plan;
mod play;
pub mod progress;
mod report;
mod resume;
mod summary;
mod tell_parent;
mod train;
mod tune;

use std::ffi::OsString;

use args::{Arguments, Command, Eval, Export, Play, Resume};
use clap::Parser;
pub use envs::{imports_module, stored_eval_env};
pub use host::{Host, RunEvent, Runners};
pub use interrupt::is_interrupted;
use kestrel_rl::{Error, Policy, Result};
use output::{note, say};
pub use play::record_video;
pub use report::write_report;

/// Runs the command with these arguments, and returns its exit status.
pub fn run(arguments: Vec<OsString>, host: &dyn Host) -> u8 {
    let named = std::iter::once("kestrel".into()).chain(arguments);
    let command = match Arguments::try_parse_from(named) {
        Ok(parsed) => parsed.command,
        Err(error) => {
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    if let Command::Eval(Eval { path, .. })
    | Command::Play(Play { path, .. })
    | Command::Export(Export { path, .. }) = &command
    {
        folder::note_other_runs(path);
    }
    let result = match command {
        Command::Train(train) if train.seeds.is_some() || !train.sweep.is_empty() => {
            grid::train(&train, host)
        }
        Command::Train(train) => train::train(&train, host).map(|()| 0),
        Command::Resume(arguments) => resume(arguments, host),
        Command::Eval(eval) => eval::evaluate(&eval, host).map(|()| 0),
        Command::Play(play) => play::play(&play, host).map(|()| 0),
        Command::Export(arguments) => export(&arguments).map(|()| 0),
        Command::Summary(summary) => summary::summary(&summary, host).map(|()| 0),
        Command::Report(report) => report::report(&report).map(|()| 0),
        Command::Tune(tune) => tune::tune(&tune, host).map(|()| 0),
        Command::List(list) => list::list(&list).map(|()| 0),
        Command::Config(config) => list::config(&config, host).map(|()| 0),
    };
    result.unwrap_or_else(|error| {
        if !matches!(error, Error::Interrupted) {
            note(format_args!("error: {}", host.describe(&error)));
        }
        match error {
            Error::Invalid(_) | Error::Unreadable { .. } => 2,
            Error::Interrupted => interrupt::STATUS,
            _ => 1,
        }
    })
}

/// Continues with every run in and under a directory, or with the one run of a checkpoint.
fn resume(arguments: Resume, host: &dyn Host) -> Result<u8> {
    if !arguments.dir.is_file() && !arguments.as_child {
        let dirs = folder::runs_to_resume(&arguments.dir);
        if dirs.iter().any(|dir| *dir != arguments.dir) {
            return grid::resume(&arguments, &dirs, host);
        }
    }
    resume::resume(&arguments, host).map(|()| 0)
}

fn export(Export { path, out }: &Export) -> Result<()> {
    let mut policy = Policy::load(path)?;
    policy.export(out)?;
    say(format_args!("{}: {} after {} steps", out.display(), policy.algorithm(), policy.steps()))
}
