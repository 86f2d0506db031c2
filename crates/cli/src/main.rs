//! The `kestrel` command, with the built-in environments alone.

use std::path::Path;
use std::process::{Command, ExitCode};

use kestrel_cli::Runners;
use kestrel_rl::host::{Recording, nearest_builtin};
use kestrel_rl::{Columns, Dataset, Envs, Error, Result};

const PACKAGE: &str = "the `kestrel` command of the Python package";

fn needs(what: &str, extra: &str) -> Error {
    Error::Invalid(format!(
        "{what} needs {PACKAGE}: run `pip install 'kestrel-rl[{extra}]'`, or \
         `pip install '.[{extra}]'` in a checkout"
    ))
}

struct RustOnly;

impl kestrel_cli::Host for RustOnly {
    fn envs(&self, name: &str) -> Result<Envs> {
        let advice = nearest_builtin(name);
        Err(Error::Invalid(format!(
            "there is no built-in environment {name:?}; {advice}. Gymnasium's and PettingZoo's environments need \
             {PACKAGE}: run `pip install kestrel-rl`, or \
             `pip install .` in a checkout"
        )))
    }

    fn tune(&self, _: &str, _: &Path) -> Result<String> {
        Err(needs("tuning", "tune"))
    }

    fn on_ray(&self, _: Envs, _: &str) -> Result<Envs> {
        Err(needs("Ray", "ray"))
    }

    fn runners(&self, _: &str, _: Option<usize>) -> Result<Box<dyn Runners>> {
        Err(needs("Ray", "ray"))
    }

    fn read_minari(&self, _: &str, _: &Columns) -> Result<Dataset> {
        Err(needs("Minari", "minari"))
    }

    fn write_minari(&self, _: &str, _: Option<&Recording>, _: Option<&str>) -> Result<()> {
        Err(needs("Minari", "minari"))
    }

    fn command(&self) -> Command {
        Command::new(std::env::current_exe().unwrap_or_else(|_| "kestrel".into()))
    }
}

fn main() -> ExitCode {
    kestrel_cli::run(std::env::args_os().skip(1).collect(), &RustOnly).into()
}
