//! Multi-agent DDPG (Lowe et al., 2017, arXiv:1706.02275).
//!
//! Each agent acts on its own observation o_i, and its critic sees x, which is all of them.
//!
//! y_i = r_i + discount_i Q_target_i(x', mu_target_1(o'_1), .., mu_target_n(o'_n))
//! L_mu_i = -mean Q_i(x, a_1, .., mu_i(o_i), .., a_n), with the others' actions from replay
//!
//! An agent learns only from the steps that it took part in.

use kestrel_env::{ActionLayout, Rng};
use kestrel_nn::{NonFinite, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Ddpg, ddpg};
use crate::algo::variant::extends;
use crate::algo::{Actions, Algorithm, Clock, Data, Unused, Update, presets};
use crate::model::{EncoderNetwork, Interface, Manner, Model, Players};
use crate::state::{State, Visitor};

/// The settings of MADDPG, which are [`Ddpg`]'s for every agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "MADDPG")]
pub struct Maddpg {
    #[serde(flatten)]
    base: Ddpg,
}

extends!(Maddpg, Ddpg);

pub struct Learner {
    players: Players,
    encoder: EncoderNetwork,
    agents: Vec<ddpg::Learner>,
}

impl Algorithm for Maddpg {
    const NAME: &str = "maddpg";
    const ABOUT: &str = "Multi-agent DDPG: agents that act alone, and critics that see them all";
    const ACTIONS: Actions = Actions::DiscreteOrContinuous;
    const PRESETS: &[&str] = presets!("maddpg");
    const TRAINS_TEAMS: bool = true;
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        self.base.data()
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let (players, encoder) = (Players::new(&self.shape(), interface, rng), interface.encoder());
        let agents = players.all.iter().map(|own| self.learner(&own.networks, encoder)).collect();
        (players.clone(), Learner { players, encoder: encoder.clone(), agents })
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let Learner { players, encoder, agents } = learner;
        let (batch, tape) =
            (experience.sample(self.off_policy.replay.batch_size, rng), tape.cleared());
        let mut features = players.state(batch.features(tape), None);
        let next_features = batch.target_features(&agents[0].critic.target_encoder, tape);
        let action = players.for_critics(features, batch.action(tape));

        let next_actions = players.all.iter().zip(&*agents).map(|(player, own)| {
            own.target_actor.action(player.sees(next_features), batch.next_mask(), rng)[0]
        });
        let next_action = next_actions.reduce(Var::concat).expect("a team has an agent");

        let mut errors = None;
        for (index, (player, own)) in players.all.iter().zip(&mut *agents).enumerate() {
            // Every critic trains the encoder, so the one before has moved it.
            if index > 0 && !encoder.is_empty() {
                features = players.state(batch.features(tape), None);
            }
            let next_features = players.state(next_features, Some(index));
            let next_action = players.of_those_in(next_features, next_action);
            let [reward, discount] = batch.of_agent(index, tape);
            let weight = player.presence(features).map(over_those_present);
            let sample =
                ddpg::Sample { batch, features, action, reward, discount, next_features, weight };
            let error = log.within(&player.member.name, |log| {
                let error = self.fit_critic(own, sample, next_action, &clock, log)?;
                let loss = self.actor_loss(own, batch, player.sees(features), rng, |chosen| {
                    let q = own.critic.online.first_q(features, player.instead(action, chosen));
                    weight.map_or(q, |weight| q * weight)
                });
                self.step_actor(own, loss, &clock, log).map(|()| error)
            })?;
            errors = Some(errors.map_or(error, |sum| sum + error));
        }
        agents.iter().for_each(|own| own.move_targets(self.tau as f32));
        experience
            .reprioritize(errors.expect("a team has an agent") * (agents.len() as f32).recip());
        Ok(())
    }

    fn manner(&self, clock: &Clock) -> Manner {
        self.base.manner(clock)
    }

    fn weights_replaced(learner: &mut Learner) {
        learner.agents.iter_mut().for_each(Ddpg::weights_replaced);
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        self.base.unused(action)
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
