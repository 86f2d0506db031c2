//! The off-policy actor-critics.

use kestrel_rl::{Observation, Space, Spaces};

use crate::common::agent;
use crate::{RAW, latest, play_bandit};

#[test]
fn sac_brings_its_entropy_to_the_target() {
    // Near a bound, the entropy is right only if the squashing is accounted for.
    for (target, best) in [(-1.5, 0.8), (0.2, 0.3)] {
        let spaces = Spaces::new(Space::unbounded(1), Space::boxed(&[-1.0], &[1.0]));
        let settings = "net_arch=32,32 batch_size=64 learning_starts=200 learning_rate=0.003";
        let mut sac = agent("sac", spaces, &format!("{RAW} {settings} target_entropy={target}"));
        play_bandit(&mut sac, 6000, |action| -4.0 * (action - best).powi(2));

        // The entropy of the samples themselves, from a histogram.
        let obs = vec![Observation::from([1.0]); 20_000];
        let mut shares = [0.0_f64; 101];
        for action in sac.policy().predict_batch(&obs, false).unwrap() {
            shares[((action + 1.0) * 50.0) as usize] += 1.0 / 20_000.0;
        }
        let entropy: f64 = shares.iter().filter(|&&p| p > 0.0).map(|p| -p * (p * 50.0).ln()).sum();
        assert!((entropy - target).abs() < 0.25, "{entropy} for {target}");
        assert!((latest(&sac, "train/entropy") - target).abs() < 0.15);
        assert!((sac.predict(&obs[0]).unwrap()[0] - best).abs() < 0.15);
    }
}
