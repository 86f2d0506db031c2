//! The rollout family.

use kestrel_rl::{Space, Spaces};

use crate::common::agent;
use crate::{RAW, latest, play_bandit};

#[test]
fn ppo_starts_at_ratio_one_and_stops_at_the_clip_range() {
    let run = |settings: &str| {
        let spaces = Spaces::new(Space::unbounded(1), Space::discrete(2));
        let mut ppo = agent("ppo", spaces, &format!("{RAW} n_steps=64 net_arch=[] {settings}"));
        play_bandit(&mut ppo, 64, |action| action);
        (ppo.policy().inspect(&[[1.0].into()]).unwrap().probs[1], latest(&ppo, "train/approx_kl"))
    };
    assert!(run("n_epochs=1 learning_rate=0.1").1.abs() < 1e-7);
    let [clipped, free] = ["0.2", "100"]
        .map(|range| run(&format!("n_epochs=1000 learning_rate=0.001 clip_range={range}")).0);
    assert!((0.58..0.63).contains(&clipped) && free > 0.85, "{clipped} and {free}");
}
