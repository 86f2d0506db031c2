//! Answers each line of numbers with an action. An empty line starts a new episode.
//!
//! ```sh
//! echo "0 0 0.1 0" | cargo run -p kestrel-deploy -- runs/ppo-CartPole-v1-seed0
//! ```

use std::error::Error;
use std::process::ExitCode;

use kestrel_rl::{Observation, Policy};

fn serve() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a run directory or a policy file")?;
    let mut policy = Policy::load(path)?;
    let mut obs = Observation::default();
    for line in std::io::stdin().lines() {
        obs.clear();
        for word in line?.split_whitespace() {
            obs.extend([word.parse().map_err(|_| format!("{word:?} is no number"))?]);
        }
        if obs.is_empty() {
            policy.reset();
        } else {
            println!("{:?}", policy.predict(&obs)?);
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    serve().inspect_err(|error| eprintln!("error: {error}")).map_or(2, |()| 0).into()
}
