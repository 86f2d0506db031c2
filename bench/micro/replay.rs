//! Replay sampling, timed from inside an algorithm whose update does nothing else.

use std::hint::black_box;

use kestrel_rl::config::{Activation, Network, Replay, Run};
use kestrel_rl::extend::{
    Actions, Algorithm, Data, Interface, Model, NonFinite, QNetwork, State, Update, Visitor,
};
use kestrel_rl::{Agent, Result, Rng};

#[derive(Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Sampling {
    #[serde(flatten)]
    replay: Replay,
    #[serde(flatten)]
    run: Run,
}

struct Stateless;

impl State for Stateless {
    fn visit(&mut self, _: &mut Visitor) {}
}

impl Algorithm for Sampling {
    const NAME: &str = "sampling";
    const ABOUT: &str = "Draws batches, and learns nothing";
    const ACTIONS: Actions = Actions::Discrete;
    type Learner = Stateless;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.replay)
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Stateless) {
        (QNetwork::new(&Network::new(&[], Activation::Relu), interface, rng), Stateless)
    }

    fn update(&self, _: &mut Stateless, update: Update) -> std::result::Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, .. } = update;
        let seconds = crate::machine::seconds(|| {
            let (batch, tape) = (experience.sample(self.replay.batch_size, rng), tape.cleared());
            black_box([batch.features(tape), batch.next_features(tape), batch.action(tape)]);
            black_box([batch.reward(tape), batch.discount(tape)]);
        });
        log.add("train/seconds", seconds);
        Ok(())
    }
}

/// Drawing, gathering and normalizing one batch from a full buffer.
pub(crate) fn sampling_seconds(buffer_size: usize, batch_size: usize) -> Result<f64> {
    let mut config = Sampling::default();
    (config.replay.buffer_size, config.replay.batch_size) = (buffer_size, batch_size);
    config.replay.learning_starts = buffer_size as u64;
    let mut seconds = f64::NAN;
    Agent::new(config, "CartPole-v1")?.learn_with(buffer_size as u64 + 1, |_, event| {
        seconds = event.get("train/seconds").unwrap_or(seconds);
        Ok(true)
    })?;
    Ok(seconds)
}
