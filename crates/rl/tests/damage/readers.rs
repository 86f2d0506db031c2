//! Each reader on any bytes, for the property tests here and for the targets in `fuzz`. A file may be
//! refused. One that is taken must be of use, and nothing may panic.

use std::path::Path;

use kestrel_rl::host::builtin;
use kestrel_rl::{Agent, Checkpoint, Observation, Policy, Rng, Settings};

/// The description and the tensors of a file, without its checksum.
pub fn opened(file: &[u8]) -> (&[u8], &[u8]) {
    let (len, rest) = file.split_first_chunk().unwrap();
    rest[..rest.len() - 4].split_at(u64::from_le_bytes(*len) as usize)
}

/// A file with the right checksum, as another program might write it.
pub fn sealed(header: &[u8], data: &[u8]) -> Vec<u8> {
    let mut file = [&(header.len() as u64).to_le_bytes(), header, data].concat();
    file.extend(crc32c::crc32c(&file).to_le_bytes());
    file
}

pub fn policy(path: &Path) -> kestrel_rl::Result<()> {
    Policy::load(path).map(|mut policy| use_policy(&mut policy))
}

fn use_policy(policy: &mut Policy) {
    let Some(task) = policy.env_name().and_then(builtin) else { return };
    let mut obs = [Observation::default()];
    task.make(1).reset(&mut Rng::new(0), &mut obs[0]).unwrap();
    let _ = policy.inspect(&obs);
    for deterministic in [true, false] {
        let _ = policy.predict_batch(&obs, deterministic);
    }
}

pub fn checkpoint(path: &Path) -> kestrel_rl::Result<()> {
    let mut agent = Checkpoint::open(path)?.load(None)?;
    use_policy(agent.policy());
    agent.history();
    let _ = agent.set([("eval_every", 0)]);
    let Ok(mut learning) = agent.begin(20) else { return Ok(()) };
    learning.tick = std::time::Duration::ZERO;
    let _ = (0..30).try_for_each(|_| agent.advance(&mut learning, &mut || Ok(())).map(drop));
    Ok(())
}

pub fn config(path: &Path) -> kestrel_rl::Result<()> {
    let mut settings = Settings::new("sac")?;
    settings.read(path)?;
    // What was read can be written, and reads back the same.
    let (text, mut again) = (settings.to_toml(None), Settings::new("sac")?);
    std::fs::write(path, &text).unwrap();
    assert_eq!(again.read(path).unwrap().to_toml(None), text);
    Ok(())
}

/// Continues with the run in `dir`, whose other files may be anything.
pub fn run(dir: &Path) -> kestrel_rl::Result<()> {
    Agent::load(dir)?.record_to(dir)
}
