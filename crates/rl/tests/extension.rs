//! An algorithm written outside the crate: Expected SARSA (van Seijen et al., 2009).
//!
//! y = r + discount * ((1 - epsilon) max_b Q(s', b) + epsilon mean_b Q(s', b))

use kestrel_rl::config::{Activation, Network, Optimization, Replay, Run};
use kestrel_rl::extend::{
    Actions, Algorithm, Clock, Data, Interface, Model, NonFinite, Optimizer, QNetwork, State,
    Update, Visitor, schemars, serde,
};
use kestrel_rl::{Agent, Checkpoint, Observation, Outcome, Policy, Rng, Space, Spaces, Transition};

#[derive(Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(crate = "kestrel_rl::extend::serde")]
#[schemars(crate = "kestrel_rl::extend::schemars")]
struct ExpectedSarsa {
    /// The share of random actions.
    #[schemars(range(min = 0, max = 1))]
    epsilon: f64,
    #[serde(flatten)]
    replay: Replay,
    #[serde(flatten)]
    optimization: Optimization,
    #[serde(flatten)]
    run: Run,
}

struct Learner {
    network: QNetwork,
    optimizer: Optimizer,
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("optimizer", &mut self.optimizer);
    }
}

impl Algorithm for ExpectedSarsa {
    const NAME: &str = "expected-sarsa";
    const ABOUT: &str = "Learns the values of the policy that explores";
    const ACTIONS: Actions = Actions::Discrete;
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.replay)
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let network = QNetwork::new(&Network::new(&[32], Activation::Relu), interface, rng);
        let optimizer =
            self.optimization.optimizer(network.blocks().chain(interface.encoder().blocks()));
        (network.clone(), Learner { network, optimizer })
    }

    fn epsilon(&self, _: &Clock) -> Option<f64> {
        Some(self.epsilon)
    }

    fn update(&self, learner: &mut Learner, mut update: Update) -> Result<(), NonFinite> {
        let (tape, epsilon) = (update.tape.cleared(), self.epsilon as f32);
        let batch = update.experience.sample(self.replay.batch_size, update.rng);
        let next_q = learner.network.q(batch.next_features(tape));
        let mean = next_q.sum_cols() / next_q.shape()[1] as f32;
        let expected = (1.0 - epsilon) * next_q.max_cols() + epsilon * mean;
        let y = (batch.reward(tape) + batch.discount(tape) * expected).detach();
        let q = learner.network.q(batch.features(tape)).pick(batch.action(tape));

        let loss = batch.weighted_mean((y - q).square());
        self.optimization.step(&mut learner.optimizer, loss, &update.clock, update.log)?;
        update.experience.reprioritize(y - q);
        Ok(())
    }
}

#[test]
fn it_learns_saves_and_deploys() -> kestrel_rl::Result<()> {
    let mut config = ExpectedSarsa { epsilon: 0.5, ..ExpectedSarsa::default() };
    (config.run.gamma, config.optimization.learning_rate) = (0.5, 3e-3);
    let mut agent = Agent::new(config, Spaces::new(Space::discrete(1), Space::discrete(2)))?;
    let obs = Observation::from([0.0]);
    for _ in 0..4000 {
        let action = agent.act(&obs)?.to_vec();
        agent.observe(Transition::new(&obs, &action, Outcome::new(action[0], false), &obs))?;
        agent.update()?;
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    agent.save(&file)?;
    assert_eq!(Checkpoint::open_as::<ExpectedSarsa>(&file)?.load(None)?.updates(), 3000);
    // Exploring earns 0.75 a step, which is worth 1.5. Q-learning would find (1, 2).
    let q = Policy::load(&file)?.inspect(&[obs])?.q;
    assert!((q[0] - 0.75).abs() < 0.1 && (q[1] - 1.75).abs() < 0.1, "{q:?}");
    Ok(())
}
