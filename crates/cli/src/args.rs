//! The arguments, and the settings that they add up to.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use kestrel_rl::host::{AUTO, parse_count, same_name};
use kestrel_rl::{Envs, Error, Preset, Result, Settings};

use crate::data::{Data, pair};
use crate::envs::{eval_env, imports_module};
use crate::plan::Start;

/// Deep reinforcement learning that trains fast on a CPU.
#[derive(Parser)]
#[command(
    name = "kestrel",
    version,
    after_help = "Start with: kestrel train auto CartPole-v1 --steps 30k"
)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Train an agent, and keep its run in a directory
    Train(Train),
    /// Continue with a run from its checkpoint, or with every run in a folder
    Resume(Resume),
    /// Score a trained policy
    Eval(Eval),
    /// Record a policy's episodes as a GIF or an MP4
    Play(Play),
    /// Write a policy as ONNX, as a Python file that needs only NumPy, or as C
    Export(Export),
    /// Print the layers of a trained policy, or of the one that an algorithm would build
    Summary(Summary),
    /// Compare runs: curves, scores with intervals, settings and diagnostics
    Report(Report),
    /// Search for good settings (needs the Python package and Optuna)
    Tune(Tune),
    /// List the algorithms or the built-in environments
    List(List),
    /// Print every setting, as commented TOML that --config reads
    Config(Config),
}

#[derive(Args)]
pub(crate) struct Train {
    /// `auto` to have it chosen, or an algorithm such as ppo, dqn or xqc
    pub(crate) algo: String,
    /// A built-in environment or, with the Python package, a Gymnasium id or pz:MODULE
    #[arg(required_unless_present = "data")]
    pub(crate) env: Option<String>,
    /// Environment steps, or on a log alone updates, such as 100000, 100k or 1e5 [default: the setting `steps`]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    pub(crate) steps: Option<u64>,
    /// The seed [default: the setting `seed`, 0]
    #[arg(long, value_name = "S", value_parser = count, allow_negative_numbers = true)]
    pub(crate) seed: Option<u64>,
    /// Seeds to run side by side, such as 1-5 or 1,4,9; each goes to DIR/seed-S
    #[arg(long, value_name = "LIST", value_parser = seeds, conflicts_with = "seed")]
    pub(crate) seeds: Option<Seeds>,
    /// A setting's values to try, in every combination with those of other sweeps
    #[arg(long, value_name = "KEY=A,B", value_parser = pair)]
    pub(crate) sweep: Vec<(String, String)>,
    #[command(flatten)]
    pub(crate) layers: Layers,
    /// The most cores to use [default: all, where they pay]
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) threads: Option<u64>,
    /// Where CNNs and wide networks train [default: the setting `device`, cpu]
    #[arg(long, value_name = "cpu|gpu")]
    pub(crate) device: Option<String>,
    /// The run directory [default: runs/ALGO-ENV-seedS]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// The environment of evaluations [default: that of training]
    #[arg(long, value_name = "ENV")]
    pub(crate) eval_env: Option<String>,
    /// Start from the weights and normalizers of a run or a policy file, or from a clone's actor
    #[arg(long, value_name = "DIR|POLICY")]
    pub(crate) init_from: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) data: Data,
    /// Spread the workers, or the runs of --seeds and --sweep, over Ray: local, auto or HOST:PORT
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) ray: Option<String>,
    /// Print the result as a line of JSON
    #[arg(long)]
    pub(crate) json: bool,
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
    pub(crate) set: Vec<(String, String)>,
}

#[derive(Args, Default)]
pub(crate) struct Resume {
    /// A run directory, a folder of them, or DIR/previous-checkpoint.safetensors
    pub(crate) dir: PathBuf,
    /// The run's new total of environment steps [default: as it was planned]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    pub(crate) steps: Option<u64>,
    /// The environment [default: the run's own, unless that imports a module]
    #[arg(long)]
    pub(crate) env: Option<String>,
    /// The environment of evaluations, or none [default: the run's own, unless that imports a module]
    #[arg(long, value_name = "ENV")]
    pub(crate) eval_env: Option<String>,
    /// A setting to change from here on
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub(crate) set: Vec<(String, String)>,
    /// The most cores to use [default: the run's own setting; for a folder, all]
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) threads: Option<u64>,
    /// Where CNNs and wide networks train [default: the run's own setting]
    #[arg(long, value_name = "cpu|gpu")]
    pub(crate) device: Option<String>,
    /// Spread the workers, or a folder's runs, over Ray: local, auto or HOST:PORT
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) ray: Option<String>,
    /// Print the result as a line of JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Run as one of several, whose parent shows their progress.
    #[arg(long, hide = true)]
    pub(crate) as_child: bool,
    /// Where the directory belongs, if this is a copy on another machine.
    #[arg(long, hide = true)]
    pub(crate) shown_as: Option<PathBuf>,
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
    /// Draw actions as in training, in place of taking the best ones
    #[arg(long)]
    pub(crate) stochastic: bool,
    /// The policy that plays the other sides of a game [default: random play]
    #[arg(long, value_name = "DIR|POLICY")]
    pub(crate) opponent: Option<PathBuf>,
    /// Keep the episodes as a data set, which --data reads
    #[arg(long, value_name = "FILE.npz|minari:ID")]
    pub(crate) record: Option<PathBuf>,
    /// Print the result as a line of JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct Play {
    /// A run directory, for its latest policy, or a policy file such as DIR/best.safetensors
    #[arg(value_name = "DIR|POLICY")]
    pub(crate) path: PathBuf,
    /// The video
    #[arg(long, value_name = "FILE.gif|FILE.mp4")]
    pub(crate) out: PathBuf,
    /// The environment [default: the policy's own, unless that imports a module]
    #[arg(long)]
    pub(crate) env: Option<String>,
    /// The number of episodes
    #[arg(long, value_name = "N", value_parser = positive, default_value = "1")]
    pub(crate) episodes: u64,
    /// Chooses the episodes, as it does for `eval` [default: 0]
    #[arg(long, value_name = "S", value_parser = count, allow_negative_numbers = true)]
    pub(crate) seed: Option<u64>,
    /// Draw actions as in training, in place of taking the best ones
    #[arg(long)]
    pub(crate) stochastic: bool,
    /// The steps at which an episode is cut
    #[arg(long, value_name = "N", value_parser = positive, default_value = "1000")]
    pub(crate) max_steps: u64,
    /// The steps that a second shows [default: the environment's own rate]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    pub(crate) fps: Option<f64>,
}

#[derive(Args)]
pub(crate) struct Export {
    /// A run directory, for its latest policy, or a policy file such as DIR/best.safetensors
    #[arg(value_name = "DIR|POLICY")]
    pub(crate) path: PathBuf,
    /// The file, whose ending names its format
    #[arg(long, value_name = "FILE.onnx|FILE.py|FILE.c")]
    pub(crate) out: PathBuf,
}

#[derive(Args)]
pub(crate) struct Summary {
    /// A run directory or a policy file; or with ENV, an algorithm or `auto`
    #[arg(value_name = "DIR|POLICY|ALGO")]
    pub(crate) subject: PathBuf,
    /// The environment that the algorithm would train on
    pub(crate) env: Option<String>,
    #[command(flatten)]
    pub(crate) layers: Layers,
}

#[derive(Args)]
pub(crate) struct Report {
    /// Run directories, or folders of them
    #[arg(value_name = "DIR", required = true)]
    pub(crate) dirs: Vec<PathBuf>,
    /// A page, a figure or the data; it may be given several times [default: only the table]
    #[arg(long, value_name = "FILE.html|FILE.svg|FILE.csv")]
    pub(crate) out: Vec<PathBuf>,
    /// `algo`, `preset`, `folder` or a setting [default: whatever differs, apart from the seed]
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    pub(crate) group_by: Vec<String>,
    /// What is compared [default: eval/return_mean, or where runs lack that, episode/return]
    #[arg(long, value_name = "NAME")]
    pub(crate) metric: Option<String>,
    /// Draw the SVG over seconds of training, in place of steps
    #[arg(long)]
    pub(crate) by_time: bool,
    /// Print the table as a line of JSON for each group
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct Tune {
    /// The algorithm, or `auto`
    pub(crate) algo: String,
    /// A built-in environment, a Gymnasium id or pz:MODULE
    #[arg(required_unless_present = "data")]
    pub(crate) env: Option<String>,
    #[command(flatten)]
    pub(crate) data: Data,
    /// The study's total of trials, with those that it has had already
    #[arg(long, value_name = "N", value_parser = positive, required_unless_present = "print_space")]
    pub(crate) trials: Option<u64>,
    /// The environment steps of each run [default: the setting `steps`]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    pub(crate) steps: Option<u64>,
    /// The seeds of each trial
    #[arg(long, value_name = "LIST", value_parser = seeds, default_value = "101-103")]
    pub(crate) seeds: Seeds,
    /// Other seeds, on which the winner is held against the untuned settings
    #[arg(long, value_name = "LIST", value_parser = seeds, default_value = "201-205")]
    pub(crate) check_seeds: Seeds,
    /// A TOML file of the settings to search, in place of the algorithm's own choice
    #[arg(long, value_name = "FILE")]
    pub(crate) space: Option<PathBuf>,
    /// Print the space as such a file, and search nothing
    #[arg(long, conflicts_with_all = ["trials", "space", "out", "json", "seeds", "check_seeds", "objective", "no_prune"])]
    pub(crate) print_space: bool,
    /// What is made large: the last evaluation, or the mean of all, which favours fast learning
    #[arg(long, value_parser = ["final", "mean"], default_value = "final")]
    pub(crate) objective: String,
    /// Let every trial finish
    #[arg(long)]
    pub(crate) no_prune: bool,
    #[command(flatten)]
    pub(crate) layers: Layers,
    /// The most cores to use [default: all]
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) threads: Option<u64>,
    /// Where CNNs and wide networks train [default: the setting `device`, cpu]
    #[arg(long, value_name = "cpu|gpu")]
    pub(crate) device: Option<String>,
    /// Spread the trials over Ray: local, auto or HOST:PORT
    #[arg(long, value_name = "ADDRESS", conflicts_with = "print_space")]
    pub(crate) ray: Option<String>,
    /// The study's directory; one that holds a study continues with it [default: runs/tune-ALGO-ENV]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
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
    /// The algorithm, or `auto`
    pub(crate) algo: String,
    /// The environment whose preset applies, or that `auto` chooses for
    pub(crate) env: Option<String>,
    /// The steps of the run, which `auto` plans for [default: the setting `steps`]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    pub(crate) steps: Option<u64>,
    #[command(flatten)]
    pub(crate) layers: Layers,
}

impl Train {
    pub(crate) fn start(&self) -> Start {
        Start { init_from: self.init_from.clone(), data: self.data.clone() }
    }
}

impl Layers {
    pub(crate) fn is_empty(&self) -> bool {
        self.preset.is_none() && self.config.is_none() && self.set.is_empty()
    }

    /// For the environment of this name. `auto` has to `make` it, and then returns it too.
    pub(crate) fn settings(
        &self,
        algo: &str,
        env: Option<&str>,
        make: impl FnOnce() -> Result<Envs>,
    ) -> Result<(Settings, Option<Envs>)> {
        if same_name(algo, AUTO) {
            let mut envs = make()?;
            return Ok((
                Settings::auto(&mut envs, |settings| self.apply(settings, env))?,
                Some(envs),
            ));
        }
        let mut settings = Settings::new(algo)?;
        self.apply(&mut settings, env).map(|()| (settings, None))
    }

    fn apply(&self, settings: &mut Settings, env: Option<&str>) -> Result<()> {
        if let Some(preset) = self.preset.as_deref().map(Preset::Named).or(env.map(Preset::For)) {
            settings.apply(preset)?;
        }
        if let Some(path) = &self.config {
            settings.read(path)?;
            if let Some(name) = eval_env(settings).filter(|name| imports_module(name)) {
                return Err(Error::Invalid(format!(
                    "eval_env in {} imports a module; if you trust that, remove it there and give --eval-env {name:?}",
                    path.display()
                )));
            }
        }
        self.set.iter().try_for_each(|(key, value)| settings.set(key, value.as_str()).map(drop))
    }
}

#[derive(Clone)]
pub(crate) struct Seeds(pub(crate) Vec<u64>);

fn count(text: &str) -> std::result::Result<u64, &'static str> {
    parse_count(text).ok_or("use a whole number from 0, such as 100000, 100_000, 100k or 1e5")
}

fn positive(text: &str) -> std::result::Result<u64, &'static str> {
    parse_count(text).filter(|&count| count > 0).ok_or("use a whole number from 1")
}

fn rate(text: &str) -> std::result::Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|rate| (0.1..=10_000.0).contains(rate));
    rate.ok_or("use a number from 0.1 to 10000")
}

fn seeds(text: &str) -> std::result::Result<Seeds, String> {
    const MAX_SEEDS: usize = 10_000;
    let mut seeds = Vec::new();
    for part in text.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let range = parse_count(first).zip(parse_count(last)).filter(|(first, last)| first <= last);
        let (first, last) = range.ok_or("use a rising range or a list, such as 1-5 or 1,4,9")?;
        for seed in first..=last {
            if seeds.contains(&seed) {
                return Err(format!("it names {seed} twice"));
            } else if seeds.len() == MAX_SEEDS {
                return Err(format!("it names more than {MAX_SEEDS} seeds"));
            }
            seeds.push(seed);
        }
    }
    Ok(Seeds(seeds))
}
