//! Multi-agent DDPG (Lowe et al., 2017, arXiv:1706.02275).
//!
//! Each agent acts on its own observation o_i, and its critic sees x, which is all of them.
//!
//! y_i = r_i + discount_i Q_target_i(x', mu_target_1(o'_1), .., mu_target_n(o'_n))
//! L_mu_i = -mean Q_i(x, a_1, .., mu_i(o_i), .., a_n), with the others' actions from replay
//!
//! An agent learns only from the steps that it took part in. With a memory, o_i includes that of agent i.

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{Mode, NonFinite, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::deterministic::{self, Sample};
use super::{ActionNoise, Ddpg, OffPolicy};
use crate::algo::{Actions, Algorithm, Clock, Data, Needs, Run, Unused, Update, presets};
use crate::maths::losses::{td_target, with_saturation};
use crate::model::{
    Architecture, DeterministicShape, EncoderNetwork, ExplorationMode, Interface, Model,
    TeamNetworks,
};
use crate::state::{State, Visitor};

/// The settings of MADDPG, which hold for every agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "MADDPG")]
#[non_exhaustive]
pub struct Maddpg {
    /// The Polyak coefficient of each target update.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub tau: f64,
    /// The weight of a penalty on the squares of the actor's outputs before tanh or softmax. It
    /// keeps them from saturating.
    #[schemars(range(min = 0))]
    pub saturation_penalty: f64,
    /// How it explores.
    #[serde(flatten)]
    pub noise: ActionNoise,
    /// Its replay, networks and optimizers.
    #[serde(flatten)]
    pub off_policy: OffPolicy,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for Maddpg {
    fn default() -> Self {
        let Ddpg { tau, saturation_penalty, noise, off_policy, run } = Ddpg::default();
        Self { tau, saturation_penalty, noise, off_policy, run }
    }
}

pub struct Learner {
    team: TeamNetworks,
    encoder: EncoderNetwork,
    agents: Vec<deterministic::Learner>,
}

impl Maddpg {
    fn shape(&self) -> DeterministicShape {
        self.noise.shape(self.off_policy.shape(1))
    }
}

impl Algorithm for Maddpg {
    const NAME: &str = "maddpg";
    const ABOUT: &str = "Multi-agent DDPG: agents that act alone, and critics that see them all";
    const ACTIONS: Actions = Actions::DiscreteOrContinuous;
    const PRESETS: &[&str] = presets!("maddpg");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.off_policy.replay)
    }

    fn needs(&self) -> Needs {
        Needs { trains_teams: true, ..self.noise.needs() }
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(Architecture::Team(self.shape())))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let (team, encoder) =
            (TeamNetworks::new(&self.shape(), interface, rng), interface.encoder());
        let agents = team.all.iter().map(|own| {
            deterministic::Learner::new(&own.networks, encoder, &self.off_policy.optimization)
        });
        (team.clone(), Learner { agents: agents.collect(), encoder: encoder.clone(), team })
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let Learner { team, encoder, agents } = learner;
        let (batch, tape) =
            (experience.sample(self.off_policy.replay.batch_size, rng), tape.cleared());
        let mut features = team.state(batch.features(tape), None);
        let next_features = batch.target_features(&agents[0].critic.target_encoder, tape);
        let action = team.for_critics(features, batch.action(tape));

        let next_actions = team.all.iter().zip(&*agents).map(|(agent, own)| {
            own.target_actor.action(
                Mode::Inference,
                agent.features(next_features),
                batch.next_mask(),
                rng,
            )[0]
        });
        let next_action = next_actions.reduce(Var::concat).expect("a team has an agent");

        let (rates, mut errors) = (self.off_policy.rates(&clock), None);
        for (index, (agent, own)) in team.all.iter().zip(&mut *agents).enumerate() {
            // Every critic trains the encoder, so the one before has moved it.
            if index > 0 && !encoder.is_empty() {
                features = team.state(batch.features(tape), None);
            }
            let next_features = team.state(next_features, Some(index));
            let next_action = team.without_absent(next_features, next_action);
            let [reward, discount] = batch.of_agent(index, tape);
            let weight = agent.presence(features).map(over_those_present);
            let sample =
                Sample { batch, features, action, reward, discount, next_features, weight };
            let error = log.within(&agent.member.name, |log| {
                let inputs = sample.inputs(next_action);
                let y =
                    td_target(reward, discount, own.critic.target.next_outputs(inputs, rng).min());
                let error = own.update_critics(sample, inputs, y, rates, rng, log)?;

                let [chosen, outputs] =
                    own.actor.action(Mode::Training, agent.features(features), batch.mask(), rng);
                let q = own.critic.online.first_q(features, agent.replace_action(action, chosen));
                let loss = -weight.map_or(q, |weight| q * weight).mean();
                let loss = with_saturation(loss, outputs, self.saturation_penalty);
                rates.update_actor(&mut own.actor_optimizer, loss, log).map(|()| error)
            })?;
            errors = Some(errors.map_or(error, |sum| sum + error));
        }
        agents.iter().for_each(|own| own.update_targets(self.tau));
        experience
            .reprioritize(errors.expect("a team has an agent") * (agents.len() as f32).recip());
        Ok(())
    }

    fn exploration_mode(&self, _: &Clock) -> ExplorationMode {
        ExplorationMode::Noise(self.noise.noise())
    }

    fn weights_replaced(learner: &mut Learner) {
        learner.agents.iter().for_each(|own| own.update_targets(1.0));
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        [self.noise.unused(action), self.off_policy.unused(false)].concat()
    }
}

/// Weights under which a batch's mean is that of the rows where `presence` is 1.
fn over_those_present(presence: Var) -> Var {
    presence * presence.mean().item().max(f32::MIN_POSITIVE).recip()
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("agents", &mut self.agents);
    }
}
