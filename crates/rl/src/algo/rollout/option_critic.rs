//! The option-critic architecture (Bacon et al., 2017, arXiv:1609.05140), on synchronous rollouts.
//!
//! An option o is a policy pi(a | s, o) that lasts until it ends, with probability beta(s, o).
//! R sums the rewards, up to X = (1 - beta_target) Q_target(s', o) + beta_target max Q_target(s', .)
//! L = c_V (R - Q(s, o))^2 - ln pi(a | s, o) (R - Q(s, o)) - c_H H + beta(s, o-) (Q(s, o-) - V + xi),
//! where o- is the option of the step before.

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{NonFinite, Optimizer, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::algo::{
    Actions, Algorithm, Clock, Data, Exploration, Log, Optimization, Run, Unused, Update, presets,
    unused_if,
};
use crate::model::{
    Activation, Architecture, EncoderNetwork, Interface, Model, Network, OptionNetwork, entropy,
    polyak_update,
};
use crate::state::{State, Visitor};

/// The settings of option-critic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "OptionCritic")]
#[non_exhaustive]
pub struct OptionCritic {
    /// The number of options: sub-policies that each run until they terminate.
    #[schemars(range(min = 1, max = 256), extend("fixed" = "by the weights"))]
    pub n_options: usize,
    /// The margin by which an option's value may trail the others' before it learns to terminate,
    /// in the units of the rewards that are learned from (normalized by default).
    pub termination_margin: f64,
    /// The rollout length: the number of steps of each environment per round of updates.
    #[schemars(range(min = 1))]
    pub n_steps: usize,
    /// The environment steps between updates of the target network.
    #[schemars(range(min = 1))]
    pub target_update_interval: u64,
    /// The weight of the entropy bonus.
    #[schemars(range(min = 0))]
    pub ent_coef: f64,
    /// The weight of the value loss.
    #[schemars(range(min = 0))]
    pub vf_coef: f64,
    /// How often an option, not an action, is chosen at random.
    #[serde(flatten)]
    pub exploration: Exploration,
    /// The layers that all of its heads share.
    #[serde(flatten)]
    pub network: Network,
    /// How they are stepped.
    #[serde(flatten)]
    pub optimization: Optimization,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for OptionCritic {
    fn default() -> Self {
        let (learning_rate, max_grad_norm) = (1e-3, Some(5.0));
        Self {
            n_options: 2,
            termination_margin: 0.01,
            n_steps: 16,
            target_update_interval: 1000,
            ent_coef: 0.01,
            vf_coef: 0.5,
            exploration: Exploration::default(),
            network: Network::new(&[64, 64], Activation::Tanh),
            optimization: Optimization { learning_rate, max_grad_norm, ..Optimization::default() },
            run: Run { steps: 500_000, n_envs: 8, ..Run::default() },
        }
    }
}

pub struct Learner {
    online: OptionNetwork,
    target: OptionNetwork,
    /// The encoder, and its target.
    encoders: [EncoderNetwork; 2],
    optimizer: Optimizer,
    /// The step up to which the target network has had its copies.
    copied_at: u64,
    usage: Usage,
}

impl Algorithm for OptionCritic {
    const NAME: &str = "option-critic";
    const ABOUT: &str = "Learns a few options, each lasting several steps, and when to switch";
    const ACTIONS: Actions = Actions::Discrete;
    const PRESETS: &[&str] = presets!("option-critic");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::whole_rollout(self.n_steps)
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(Architecture::Options { network: self.network.clone(), count: self.n_options }))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let online = OptionNetwork::new(&self.network, self.n_options, interface, rng);
        let (target, encoder) = (online.duplicate(), interface.encoder());
        let optimizer = self.optimization.optimizer(online.blocks().chain(encoder.blocks()));
        let encoders = [encoder.clone(), encoder.duplicate()];
        let usage = Usage::new(self.n_options);
        (online.clone(), Learner { online, target, encoders, optimizer, copied_at: 0, usage })
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, log, clock, .. } = update;
        let (interval, now) =
            (self.target_update_interval, clock.steps + experience.count() as u64);
        if now / interval > std::mem::replace(&mut learner.copied_at, now) / interval {
            Self::weights_replaced(learner);
        }
        let (batch, tape) = (experience.all(), tape.cleared());
        // The policy's state counts options from 1, and is 0 before an episode's first step.
        let (before, after) = (batch.note(tape, 0), batch.note(tape, 1));
        let (previous, option) = ((before - 1.0).relu(), after - 1.0);
        let has_previous = before.clamp(0.0, 1.0);

        let next = learner.target.heads(batch.target_features(&learner.encoders[1], tape));
        let (stay, switch) = (next.q.pick(option), next.q.max_cols());
        let returns = batch.returns(stay + next.termination.pick(option) * (switch - stay), 1.0);

        let heads = learner.online.heads(batch.features(tape));
        let error = returns - heads.q.pick(option);
        let value_loss = error.square().mean();

        let log_pi = heads.policy(option, batch.mask()).log_softmax();
        let policy_loss = -(log_pi.pick(batch.action(tape)) * error.detach()).mean();
        let entropy = entropy(log_pi).mean();

        let epsilon = self.exploration.epsilon(&clock) as f32;
        let value =
            (1.0 - epsilon) * heads.q.max_cols() + epsilon * heads.q.mean_of_groups(self.n_options);
        let lead = (heads.q.pick(previous) - value + self.termination_margin as f32).detach();
        let beta = heads.termination.pick(previous) * has_previous;
        let termination_loss = (beta * lead).mean();

        let loss = self.vf_coef as f32 * value_loss + policy_loss - self.ent_coef as f32 * entropy
            + termination_loss;
        self.optimization.step(&mut learner.optimizer, loss, &clock, log)?;
        log.add("train/policy_loss", policy_loss.item());
        log.add("train/value_loss", value_loss.item());
        log.add("train/termination_loss", termination_loss.item());
        log.add("train/entropy", entropy.item());
        learner.usage.count(before, after, log);
        if log.is_detailed() {
            log.add("train/termination", beta.sum().item() / has_previous.sum().item());
            log.add("train/td_error", error.abs().mean().item());
            log.spread("train/q_", heads.q.pick(option));
        }
        Ok(())
    }

    fn epsilon(&self, clock: &Clock) -> Option<f64> {
        Some(self.exploration.epsilon(clock))
    }

    fn weights_replaced(Learner { online, target, encoders, .. }: &mut Learner) {
        encoders[1].move_toward(&encoders[0], 1.0);
        polyak_update(target.blocks(), online.blocks(), 1.0);
    }

    fn unused(&self, _: &ActionLayout) -> Unused {
        let keys = [
            "termination_margin",
            "exploration_fraction",
            "exploration_initial_eps",
            "exploration_final_eps",
            "exploration_mid_eps",
        ];
        [self.exploration.unused(), unused_if(self.n_options == 1, &keys, "there is one option")]
            .concat()
    }
}

/// Logs each option's share of the steps, and how long one is followed.
struct Usage {
    names: Vec<String>,
    /// The steps, and the changes of option, since a duration was last logged.
    counts: [u64; 2],
}

impl Usage {
    /// Enough changes that their mean spacing is hardly biased.
    const CHANGES: u64 = 20;

    fn new(options: usize) -> Self {
        Self {
            names: (0..options).map(|o| format!("train/option_{o}_usage")).collect(),
            counts: [0; 2],
        }
    }

    fn count(&mut self, before: Var, after: Var, log: &mut Log) {
        let (before, after, [steps, changes]) = (before.values(), after.values(), &mut self.counts);
        for (state, name) in (1_u16..).zip(&self.names) {
            let used = after.iter().filter(|&&after| after == f32::from(state)).count();
            log.add(name, used as f64 / after.len() as f64);
        }
        *steps += after.len() as u64;
        *changes +=
            before.iter().zip(&*after).filter(|(before, after)| before != after).count() as u64;
        if *changes >= Self::CHANGES {
            log.add(
                "train/option_duration",
                std::mem::take(steps) as f64 / std::mem::take(changes) as f64,
            );
        }
    }
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("target", &mut self.target);
        visitor.part("target_encoder", &mut self.encoders[1]);
        visitor.part("optimizer", &mut self.optimizer);
        visitor.value("copied_at", &mut self.copied_at);
        visitor.value("usage", &mut self.usage.counts);
    }
}
