//! Pixels, memory, curiosity, priorities and masks, in every combination that the registry declares.

use kestrel_rl::extend::Actions;
use kestrel_rl::host::{Entry, REGISTRY};
use kestrel_rl::{
    Agent, Env, EnvResult, Envs, Observation, Outcome, Policy, Rng, Settings, Space, Spaces,
};

use crate::common::{agent, envs_for};
use crate::small;

/// Shows noise, and with `pixels` through two cameras too. It fails on an action that is masked.
#[derive(Clone)]
struct Busy {
    pixels: bool,
    masks: bool,
    forbidden: usize,
}

impl Busy {
    fn show(&mut self, rng: &mut Rng, obs: &mut Observation) {
        obs.set([rng.normal()]);
        obs.extend_pixels((0..if self.pixels { 60 + 20 } else { 0 }).map(|_| rng.below(256) as u8));
        self.forbidden = rng.below(3);
        if self.masks {
            obs.set_action_mask((0..3).map(|action| action != self.forbidden));
        }
    }
}

impl Env for Busy {
    fn spaces(&self) -> Spaces {
        let cameras = [Space::image(&[5, 6, 2]), Space::image(&[4, 5])];
        let parts =
            [Space::unbounded(1)].into_iter().chain(cameras.into_iter().filter(|_| self.pixels));
        let action = if self.masks { Space::discrete(3) } else { Space::boxed(&[0.0], &[2.0]) };
        Spaces::new(Space::Tuple(parts.collect()), action)
    }

    fn reset(&mut self, rng: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        self.show(rng, obs);
        Ok(())
    }

    fn step(&mut self, action: &[f64], rng: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        assert!(!self.masks || action[0] != self.forbidden as f64);
        self.show(rng, obs);
        Ok(Outcome::new(action[0], rng.below(9) == 0).truncated(rng.below(9) == 0).with_cost(0.5))
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        Some(vec![self.forbidden as u8])
    }

    fn restore(&mut self, snapshot: &[u8]) -> EnvResult<()> {
        self.forbidden = snapshot[0].into();
        Ok(())
    }
}

fn envs(entry: &Entry, pixels: bool, masks: bool) -> Envs {
    envs_for(entry, move || Busy { pixels, masks, forbidden: 0 })
}

/// Each subset of the features, as its settings, whether it has pixels and masks, and whether it exists.
/// Without masks the action is continuous.
fn combinations(entry: &Entry) -> impl Iterator<Item = (String, [bool; 2], bool)> {
    (0..32).map(move |bits| {
        let on @ [pixels, memory, curiosity, priorities, masks] =
            [0, 1, 2, 3, 4].map(|i| bits >> i & 1 == 1);
        let cell = if curiosity == priorities { "recurrent=gru" } else { "recurrent=lstm" };
        let words = [
            (pixels, "features_dim=6"),
            (memory, cell),
            (memory, "memory_size=5"),
            (curiosity, "curiosity=true"),
            (priorities, "prioritized=true"),
        ];
        let settings: Vec<_> =
            words.iter().filter(|(is_on, _)| *is_on).map(|(_, word)| *word).collect();
        let is_declared = on.iter().zip(entry.combines_with()).all(|(on, (_, can))| can || !on);
        let has_needs = (pixels || !entry.needs().contrasts_images)
            && (masks || entry.actions != Actions::Discrete);
        (settings.join(" "), [pixels, masks], is_declared && has_needs)
    })
}

#[test]
fn each_combination_trains_every_layer_of_the_encoder_or_is_refused() {
    for (entry, (name, _, base)) in REGISTRY.iter().zip(small()) {
        for (own, [pixels, masks], exists) in combinations(entry) {
            if !exists {
                let mut settings = Settings::new(name).unwrap();
                let mut pairs = own.split_whitespace().map(|pair| pair.split_once('=').unwrap());
                let is_set = pairs.all(|(key, value)| settings.set(key, value).is_ok());
                assert!(
                    !is_set || Agent::new(settings, envs(entry, pixels, masks)).is_err(),
                    "{name} {own}"
                );
                continue;
            }
            let mut agent = agent(name, envs(entry, pixels, masks), &format!("{base} {own}"));
            let before = agent.parameters();
            agent.learn(if base.contains("buffer_size") { 110 } else { 70 }).unwrap();
            let pairs = before.iter().zip(agent.parameters());
            let moved: Vec<_> = pairs
                .filter(|(p, _)| p.name.trim_start_matches("groups.0.").starts_with("encoder."))
                .map(|(a, b)| *a != b)
                .collect();
            assert!(!moved.contains(&false), "{name} {own}: {moved:?}");
            assert_eq!(moved.is_empty(), !pixels && !own.contains("recurrent"));
            let has_bonus =
                agent.history()[0].metrics.iter().any(|(key, _)| key == "train/curiosity_bonus");
            assert_eq!(has_bonus, own.contains("curiosity"), "{name} {own}");
        }
    }
}

#[test]
fn with_all_of_them_a_saved_agent_goes_on_exactly_and_its_policy_acts_alike() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (entry, (name, _, base)) in REGISTRY.iter().zip(small()) {
        let (own, [pixels, masks], _) =
            combinations(entry).filter(|(.., exists)| *exists).last().unwrap();
        let settings =
            format!("{} {own} n_envs=2", base.replace("buffer_size=300", "buffer_size=120"));
        let new = || agent(name, envs(entry, pixels, masks), &settings);
        let (mut whole, mut resumed) = (new(), new());
        whole.learn(260).unwrap();
        resumed.learn(150).unwrap();
        resumed.save(&file).unwrap();
        let scores =
            Policy::load(&file).unwrap().evaluate(envs(entry, pixels, masks), 5, None).unwrap();
        assert_eq!(scores, resumed.evaluate(5, None).unwrap(), "{name}");
        let loaded =
            kestrel_rl::Checkpoint::open(&file).unwrap().load(Some(envs(entry, pixels, masks)));
        resumed = loaded.unwrap();
        resumed.learn(110).unwrap();
        assert!(whole.parameters() == resumed.parameters(), "{name}");
    }
}
