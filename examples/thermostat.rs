//! A simulator in Rust: heat a house when power is cheap, and keep it warm when it is expensive.
//!
//!     cargo run --release --example thermostat

use kestrel_rl::{
    Agent, Env, EnvResult, Envs, Observation, Outcome, Ppo, Result, Rng, Space, Spaces, TimeLimit,
};

const MAX_KILOWATTS: f64 = 10.0;

/// A step is an hour. Everything is in its own units: degrees, kilowatts and cents.
#[derive(Default)]
struct House {
    inside: f64,
    outside: f64,
    hour: u32,
}

impl House {
    fn observe(&self, obs: &mut Observation) {
        obs.set([self.inside, self.outside, self.hour.into()]);
    }
}

impl Env for House {
    fn spaces(&self) -> Spaces {
        let seen =
            Space::dict([("temperatures", Space::unbounded(2)), ("hour", Space::discrete(24))]);
        Spaces::new(seen, Space::boxed(&[0.0], &[MAX_KILOWATTS]))
    }

    fn reset(&mut self, rng: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        *self = Self { inside: rng.uniform(19.0, 22.0), outside: rng.uniform(-2.0, 10.0), hour: 0 };
        self.observe(obs);
        Ok(())
    }

    fn step(&mut self, action: &[f64], rng: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        let (kilowatts, is_peak) = (action[0], matches!(self.hour, 7..=9 | 17..=20));
        self.inside += 0.2 * kilowatts - 0.04 * (self.inside - self.outside);
        self.outside += 0.3 * rng.normal();
        self.hour = (self.hour + 1) % 24;
        self.observe(obs);
        let bill = kilowatts * if is_peak { 60.0 } else { 15.0 };
        let discomfort = 50.0 * ((self.inside - 21.0).abs() - 1.5).max(0.0);
        Ok(Outcome::new(-bill - discomfort, false))
    }
}

fn houses() -> Envs {
    Envs::new(|| TimeLimit::new(House::default(), 72))
}

/// The cost of three days under a thermostat and under the agent, in the same weather.
fn costs(steps: u64) -> Result<[f64; 2]> {
    let thermostat = |obs: &Observation| {
        let (inside, outside) = (obs.values()[0], obs.values()[1]);
        vec![(5.0 * (19.5 - inside) + 0.2 * (inside - outside)).clamp(0.0, MAX_KILOWATTS)]
    };
    let rule = kestrel_rl::evaluate(thermostat, houses(), 100, None)?;

    let mut config = Ppo::default();
    (config.run.n_envs, config.n_steps) = (8, 256);
    let mut agent = Agent::new(config, houses())?;
    agent.learn(steps)?;
    Ok([-rule.mean(), -agent.evaluate(100, None)?.mean()])
}

fn main() -> Result<()> {
    let [rule, agent] = costs(500_000)?;
    println!("thermostat: {rule:.0} cents\nPPO:        {agent:.0} cents");
    Ok(())
}

#[test]
fn the_agent_is_cheaper_than_the_thermostat() {
    let [rule, agent] = costs(150_000).unwrap();
    assert!(agent < 0.9 * rule, "{agent} against {rule}");
}
