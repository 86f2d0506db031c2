//! The arguments, and the settings that they add up to.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use kestrel_rl::host::parse_count;
use kestrel_rl::{Preset, Result, Settings};

/// Deep reinforcement learning that trains fast on a CPU.
#[derive(Parser)]
#[command(name = "kestrel", version, after_help = "Start with: kestrel train ppo CartPole-v1")]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Train an agent, and keep its run in a directory
    Train(Train),
    /// Go on with a run from its checkpoint
    Resume(Resume),
    /// Score a trained policy
    Eval(Eval),
    /// List the algorithms or the built-in environments
    List(List),
    /// Print every setting, as commented TOML that --config reads
    Config(Config),
}

#[derive(Args)]
pub(crate) struct Train {
    /// The algorithm, such as ppo, dqn or sac
    pub(crate) algo: String,
    /// A built-in environment or, with the Python package, a Gymnasium id or pz:MODULE
    pub(crate) env: String,
    /// Environment steps, such as 100000, 100k or 1e5 [default: the setting `steps`]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    pub(crate) steps: Option<u64>,
    /// The seed [default: the setting `seed`, 0]
    #[arg(long, value_name = "S", value_parser = count, allow_negative_numbers = true)]
    pub(crate) seed: Option<u64>,
    /// Seeds to run side by side, such as 1-5 or 1,4,9; each goes to DIR/seed-S
    #[arg(long, value_name = "LIST", value_parser = seeds, conflicts_with = "seed")]
    pub(crate) seeds: Option<Seeds>,
    #[command(flatten)]
    pub(crate) layers: Layers,
    /// The most cores to use [default: all, where they pay]
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) threads: Option<u64>,
    /// The run directory [default: runs/ALGO-ENV-seedS]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// Start from the weights and normalisers of a run or a policy file
    #[arg(long, value_name = "DIR|POLICY")]
    pub(crate) init_from: Option<PathBuf>,
    /// Fill replay with the arrays obs, actions, rewards, next_obs, terminated and truncated
    #[arg(long, value_name = "FILE.npz")]
    pub(crate) prefill: Option<PathBuf>,
    /// Print the result as a line of JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Run one of --seeds: its seed, threads and directory.
    #[arg(long, hide = true, num_args = 3, allow_hyphen_values = true)]
    pub(crate) as_child: Option<Vec<OsString>>,
}

#[derive(Args)]
pub(crate) struct Layers {
    /// A preset by name, `reference` or `none` [default: the one tuned for ENV, if any]
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// A TOML file of settings, which wins over the preset
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// One setting, which wins over the file; `kestrel config ALGO` lists them
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
}

#[derive(Args)]
pub(crate) struct Resume {
    /// The run directory
    pub(crate) dir: PathBuf,
    /// The run's new total of environment steps [default: as it was planned]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    pub(crate) steps: Option<u64>,
    /// The environment [default: the run's own, unless that imports a module]
    #[arg(long)]
    pub(crate) env: Option<String>,
    /// A setting to change from here on
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub(crate) set: Vec<(String, String)>,
    /// Print the result as a line of JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct Eval {
    /// A run directory, for its latest policy, or a policy file such as DIR/best.safetensors
    #[arg(value_name = "DIR|POLICY")]
    pub(crate) path: PathBuf,
    /// The environment [default: the policy's own, unless that imports a module]
    #[arg(long)]
    pub(crate) env: Option<String>,
    /// The number of episodes [default: the run's `eval_episodes`]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    pub(crate) episodes: Option<u64>,
    /// Chooses the episodes [default: 0, as in training's evaluations]
    #[arg(long, value_name = "S", value_parser = count, allow_negative_numbers = true)]
    pub(crate) seed: Option<u64>,
    /// Print the result as a line of JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct List {
    /// What to list
    pub(crate) what: Listing,
    /// Print a line of JSON for each
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Listing {
    Algos,
    Envs,
}

#[derive(Args)]
pub(crate) struct Config {
    /// The algorithm
    pub(crate) algo: String,
    /// The environment whose preset applies
    pub(crate) env: Option<String>,
    #[command(flatten)]
    pub(crate) layers: Layers,
}

impl Layers {
    pub(crate) fn settings(&self, algo: &str, env: Option<&str>) -> Result<Settings> {
        let mut settings = Settings::new(algo)?;
        if let Some(preset) = self.preset.as_deref().map(Preset::Named).or(env.map(Preset::For)) {
            settings.apply(preset)?;
        }
        if let Some(path) = &self.config {
            settings.read(path)?;
        }
        for (key, value) in &self.set {
            settings.set(key, value.as_str())?;
        }
        Ok(settings)
    }
}

#[derive(Clone)]
pub(crate) struct Seeds(pub(crate) Vec<u64>);

fn count(text: &str) -> std::result::Result<u64, &'static str> {
    parse_count(text).ok_or("use a whole number from 0, such as 100000, 100_000, 100k or 1e5")
}

fn pair(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("use KEY=VALUE, such as gamma=0.98")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

fn seeds(text: &str) -> std::result::Result<Seeds, String> {
    const MOST: usize = 10_000;
    let mut seeds = Vec::new();
    for part in text.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let range = parse_count(first).zip(parse_count(last)).filter(|(first, last)| first <= last);
        let (first, last) = range.ok_or("use a rising range or a list, such as 1-5 or 1,4,9")?;
        for seed in first..=last {
            if seeds.contains(&seed) {
                return Err(format!("it names {seed} twice"));
            } else if seeds.len() == MOST {
                return Err(format!("it names more than {MOST} seeds"));
            }
            seeds.push(seed);
        }
    }
    Ok(Seeds(seeds))
}
