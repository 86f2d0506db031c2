//! The `kestrel` command, as a library for its two hosts: the binary and the Python package.
//! Nothing here is a stable interface.

mod args;
mod grid;
mod interrupt;
mod list;
mod plan;
mod play;
pub mod prefill;
pub mod progress;
mod report;
mod train;
mod tune;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use args::{Arguments, Command, Eval, Export};
use clap::Parser;
pub use grid::{Heard, Runners};
use kestrel_rl::host::{Trial, builtin};
use kestrel_rl::{Envs, Error, Evaluation, Policy, Result};
use serde_json::{Value, json};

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
    let result = match command {
        Command::Train(train) if train.seeds.is_some() || !train.sweep.is_empty() => {
            grid::train(&train, host)
        }
        Command::Train(train) => train::train(&train, host).map(|()| 0),
        Command::Resume(resume) => match &grid::runs_in(&resume.dir)[..] {
            [] => train::resume(&resume, host).map(|()| 0),
            dirs => grid::resume(&resume, dirs, host),
        },
        Command::Eval(eval) => evaluate(&eval, host).map(|()| 0),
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

/// The environments of any name.
pub fn envs(name: &str, host: &dyn Host) -> Result<Envs> {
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

fn evaluate(arguments: &Eval, host: &dyn Host) -> Result<()> {
    let mut policy = Policy::load(&arguments.path)?;
    let envs = envs_of_file(arguments.env.as_deref(), policy.env_name(), host)?;
    let run = policy.run()?;
    let trial = Trial::new(&run, arguments.episodes.map(|n| n as usize), arguments.seed)?;
    interrupt::listen();
    let result = trial.of_policy(&mut policy, envs, &run, &mut interrupt::check)?;
    if result.unfinished > 0 {
        note(format_args!("warning: {} episodes were cut at eval_max_steps", result.unfinished));
    }
    let (episodes, mean, std) = (result.returns.len(), result.mean(), result.std());
    let length = result.length_mean();
    if arguments.json {
        say(scored(
            &result,
            json!({
                "episodes": episodes,
                "return_mean": mean,
                "return_std": std,
                "length_mean": length,
            }),
        ))
    } else {
        let [mean, std] = [mean, std].map(progress::figure);
        let costs = progress::costs(&result);
        say(format_args!(
            "return {mean} +- {std} over {episodes} episodes of {length:.0} steps{costs}"
        ))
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

/// An object, with the evaluation's figures about cost and about each agent, if it has any.
fn scored(evaluation: &Evaluation, mut object: Value) -> Value {
    evaluation.cost_metrics().for_each(|(name, value)| object[name] = value.into());
    evaluation
        .agent_means()
        .for_each(|(name, mean)| object["agent_return_means"][name] = mean.into());
    object
}

/// Prints a line of results. A reader that has gone, such as `head`, is no error.
fn say(line: impl Display) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match writeln!(stdout, "{line}").and_then(|()| stdout.flush()) {
        Err(source) if source.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::Unwritable { path: "the standard output".into(), source })
        }
        _ => Ok(()),
    }
}

/// Prints a line for the person watching, in one piece. A run goes on if nobody is.
fn note(line: impl Display) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
