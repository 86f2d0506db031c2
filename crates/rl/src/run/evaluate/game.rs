//! Evaluating a game: the policy takes each side in turn, and an opponent all the others.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use kestrel_env::{Layout, Member, Observation, Observations, Rng, Spaces, Step};

use super::scores::Evaluation;
use crate::maths::games::result;
use crate::{EnvResult, Error, Policy, Result, error::invalid};

type Rule = dyn FnMut(&Spaces, &Observation) -> EnvResult<Vec<f64>> + Send;

enum Kind {
    Policy(Box<Policy>),
    Rule(Box<Rule>),
}

/// Who plays the other sides of a game, in place of random play.
#[derive(Clone)]
pub struct Opponent(Arc<Mutex<Kind>>);

impl Opponent {
    /// The policy of a file or a run directory. It draws its actions as in training, so that games differ.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let remedy =
            "set opponent to the path of a policy, or to none; only evaluate takes a function";
        let policy = Policy::load(path)
            .map_err(|error| invalid!("the opponent cannot be read ({error}); {remedy}"))?;
        Ok(Self(Arc::new(Mutex::new(Kind::Policy(Box::new(policy))))))
    }

    /// A function from the observation of the player who is to move to the action of the whole team.
    pub fn rule(
        rule: impl FnMut(&Spaces, &Observation) -> EnvResult<Vec<f64>> + Send + 'static,
    ) -> Self {
        Self(Arc::new(Mutex::new(Kind::Rule(Box::new(rule)))))
    }

    /// Refuses `spaces` that it cannot play in.
    pub(crate) fn check(&self, spaces: &Spaces) -> Result<()> {
        match &*self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            _ if !spaces.is_game() => {
                Err(invalid!("only a turn-based game has an opponent; leave it out"))
            }
            Kind::Policy(policy)
                if !policy.spaces().without_state().matches(&spaces.without_state()) =>
            {
                Err(invalid!(
                    "the opponent is of another game, with the observations {} and the actions {}; give one of this game",
                    policy.spaces().observation,
                    policy.spaces().action
                ))
            }
            _ => Ok(()),
        }
    }
}

/// Checks the `action` that a rule has chosen for a row, and writes it there in the agent's units.
pub(super) fn take_action(
    layout: &Layout,
    action: &[f64],
    step: &mut Step,
    row: usize,
) -> Result<()> {
    let size = layout.action().size();
    let encoded = &mut step.action[row * size..][..size];
    let failed = |error| Error::running(error, "the rule that is evaluated");
    layout.action().encode(action, encoded).map_err(failed)?;
    let (vector, _, mask) = step.upcoming.row(row);
    if layout.action().allows(mask, encoded) {
        return Ok(());
    }
    let is_wrong = |own: &&Member| {
        own.is_in(vector)
            && !own.layout.action().allows(&mask[own.mask.clone()], &encoded[own.action.clone()])
    };
    let chosen = match layout.members().iter().find(is_wrong) {
        Some(own) => format!("an action for {:?} that", own.name),
        None => format!("{action:?}, which"),
    };
    let remedy = match layout.holds_mask() {
        true => "choose among those that the observation's action_mask allows",
        false => "give it a parameter action_masks, and choose among those",
    };
    Err(Error::Contract(format!("the rule chose {chosen} the action mask forbids; {remedy}")))
}

/// The opponent's side of one game.
pub(super) struct Game {
    /// The side of the policy that is evaluated.
    player: usize,
    rng: Rng,
    state: Vec<f32>,
}

impl Game {
    /// That of the `episode` at this place in an evaluation, which has this `seed`.
    pub(super) fn new(layout: &Layout, episode: usize, seed: u64) -> Self {
        Self {
            player: episode % layout.agents(),
            rng: Rng::stream(seed, "opponent"),
            state: Vec::new(),
        }
    }

    pub(super) fn awaits_opponent(&self, layout: &Layout, step: &Step, row: usize) -> bool {
        !layout.members()[self.player].is_in(step.upcoming.row(row).0)
    }

    /// Writes the move of the `opponent` in a row, or without one a random move that is allowed.
    pub(super) fn reply(
        &mut self,
        opponent: Option<&Opponent>,
        layout: &Layout,
        step: &mut Step,
        row: usize,
    ) -> Result<()> {
        let size = layout.action().size();
        let action = &mut step.action[row * size..][..size];
        match opponent
            .map(|own| own.0.lock().unwrap_or_else(PoisonError::into_inner))
            .as_deref_mut()
        {
            None => layout.action().sample(step.upcoming.row(row).2, &mut self.rng, action),
            Some(Kind::Policy(policy)) => {
                // Either row may end with a state that the other lacks.
                let (mut obs, (vector, pixels, mask)) =
                    (Observations::new(policy.layout.shape(), 1), step.upcoming.row(row));
                obs.vector.iter_mut().zip(vector).for_each(|(ours, &given)| *ours = given);
                obs.pixels.iter_mut().zip(pixels).for_each(|(ours, &given)| *ours = given);
                obs.mask.copy_from_slice(mask);
                self.state.resize(policy.state_size(), 0.0);
                policy.act(&obs, Some(&mut self.rng), &mut self.state, action, &mut []);
            }
            Some(Kind::Rule(rule)) => {
                let action = rule(layout.spaces(), &step.raw[row]).map_err(Error::Env)?;
                return take_action(layout, &action, step, row);
            }
        }
        Ok(())
    }
}

impl Evaluation {
    /// Turns every player's returns into those of the policy, and its results. Some games were `skipped` before these.
    pub(super) fn score_games(&mut self, skipped: usize) {
        let players = std::mem::take(&mut self.agent_returns);
        for (episode, own) in self.returns.iter_mut().enumerate() {
            let returns: Vec<_> = players.iter().map(|(_, returns)| returns[episode]).collect();
            let player = (skipped + episode) % players.len();
            *own = returns[player];
            self.results.push(result(&returns, player));
            self.players.push(players[player].0.clone());
        }
    }
}
