//! `cargo run --release -p advantage-learning -- DIR [KEY=VALUE]...` trains on CartPole, or continues with
//! the run in `DIR`.

use std::error::Error;
use std::path::Path;

use advantage_learning::AdvantageLearning;
use kestrel_rl::{Agent, Checkpoint, Settings};

fn main() -> Result<(), Box<dyn Error>> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let (dir, changes) = words.split_first().ok_or("name a directory for the run")?;
    let change = |settings: &mut Settings| -> Result<(), Box<dyn Error>> {
        for change in changes {
            let (key, value) = change.split_once('=').ok_or("write a setting as KEY=VALUE")?;
            settings.set(key, value)?;
        }
        Ok(())
    };
    let mut agent = if Path::new(dir).join("checkpoint.safetensors").exists() {
        let mut checkpoint = Checkpoint::open_as::<AdvantageLearning>(dir)?;
        change(checkpoint.settings())?;
        checkpoint.load(None)?
    } else {
        let mut settings = AdvantageLearning::default().into();
        change(&mut settings)?;
        Agent::new(settings, "CartPole-v1")?
    };
    agent.record_to(dir)?;
    agent.learn(agent.settings().run()?.steps.saturating_sub(agent.steps()))?;
    println!("return {:.0}", agent.evaluate(100, None)?.mean());
    Ok(())
}
