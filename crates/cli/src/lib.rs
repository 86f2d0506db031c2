//! The `kestrel` command, as a library for its two hosts: the binary and the Python package.
//! Nothing here is a stable interface.

mod args;
mod eval;
mod folder;
mod grid;
mod interrupt;
mod list;
mod memory;
mod output;
mod plan;
mod play;
pub mod prefill;
pub mod progress;
mod report;
mod train;
mod tune;

use std::ffi::OsString;
use std::path::Path;

use args::{Arguments, Command, Eval, Export, Play, Resume};
use clap::Parser;
pub use grid::{Heard, Runners};
pub use interrupt::is_interrupted;
use kestrel_rl::host::{CHECKPOINT, builtin};
use kestrel_rl::{Envs, Error, Policy, Result};
use output::{note, say};

/// What differs between the programs that run the command.
pub trait Host {
    /// The environments of a name that is not built in.
    fn envs(&self, name: &str) -> Result<Envs>;

    /// The same `envs`, stepped by workers on the Ray cluster at `address`.
    fn on_ray(&self, envs: Envs, address: &str) -> Result<Envs>;

    /// That cluster, for up to `most` runs at a time.
    fn runners(&self, address: &str, most: Option<usize>) -> Result<Box<dyn Runners>>;

    /// What starts this program again.
    fn command(&self) -> std::process::Command;

    /// Runs the search that a `request` in JSON describes, and returns what is to be printed.
    fn tune(&self, request: &str, dir: &Path) -> Result<String>;

    /// An error in full.
    fn describe(&self, error: &Error) -> String {
        error.to_string()
    }
}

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

/// Goes on with every run in and under a directory, or with the one run of a checkpoint.
fn resume(mut arguments: Resume, host: &dyn Host) -> Result<u8> {
    if arguments.dir.ends_with(CHECKPOINT) && arguments.dir.is_file() {
        let dir = arguments.dir.parent().filter(|dir| *dir != Path::new(""));
        arguments.dir = dir.unwrap_or(".".as_ref()).into();
    } else if !arguments.as_child {
        let dirs = folder::runs_to_resume(&arguments.dir);
        if dirs.iter().any(|dir| *dir != arguments.dir) {
            return grid::resume(&arguments, &dirs, host);
        }
    }
    train::resume(&arguments, host).map(|()| 0)
}

/// The environments of any name.
fn envs(name: &str, host: &dyn Host) -> Result<Envs> {
    if builtin(name).is_some() { Ok(name.into()) } else { host.envs(name) }
}

/// Whether making this environment imports a module, which a stored name is never trusted to do.
pub fn imports_module(name: &str) -> bool {
    name.strip_prefix("gym:").unwrap_or(name).contains(':')
}

/// The environments that the user `named`, or else those that a file has `stored`.
fn envs_of_file(named: Option<&str>, stored: Option<&str>, host: &dyn Host) -> Result<Envs> {
    match (named, stored) {
        (Some(name), _) => envs(name, host),
        (None, Some(name)) if !imports_module(name) => envs(name, host),
        (None, Some(name)) => Err(Error::Invalid(format!(
            "its environment {name:?} imports a module; if you trust that, name it with --env"
        ))),
        (None, None) => {
            Err(Error::Invalid("its environment had no name; give one with --env".into()))
        }
    }
}

fn export(Export { path, out }: &Export) -> Result<()> {
    let mut policy = Policy::load(path)?;
    policy.export(out)?;
    say(format_args!("{}: {} after {} steps", out.display(), policy.algorithm(), policy.steps()))
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}
