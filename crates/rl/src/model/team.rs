//! The networks of a team: for each agent an actor on its own observation, and a critic of everything.

use std::ops::Range;

use kestrel_env::{Member, Rng, append};
use kestrel_nn::Var;

use super::distribution::choose;
use super::{
    Acting, Architecture, Deterministic, DeterministicShape, Inspection, Interface, Model, Sizes,
    VectorFeatures, widened,
};
use crate::state::{State, Visitor};

#[derive(Clone)]
pub(crate) struct Player {
    /// With its places among the features, and not among a vector's columns.
    pub(crate) member: Member,
    pub(crate) networks: Deterministic,
    /// The features of its images.
    images: Range<usize>,
    /// Its columns of the action that critics take.
    slot: Range<usize>,
}

impl Player {
    /// Its own among the team's `features`.
    pub(crate) fn sees<'t>(&self, features: Var<'t>) -> Var<'t> {
        let parts = [&self.member.vector, &self.images].into_iter().filter(|part| !part.is_empty());
        parts
            .map(|part| features.cols(part.clone()))
            .reduce(Var::concat)
            .expect("it sees something")
    }

    /// 1 where it is in the episode and 0 elsewhere, as `[B, 1]`, unless it always is.
    pub(crate) fn presence<'t>(&self, features: Var<'t>) -> Option<Var<'t>> {
        self.member.presence.map(|switch| features.cols(switch..switch + 1).detach())
    }

    /// The team's `joint` action, with `own` in its place.
    pub(crate) fn instead<'t>(&self, joint: Var<'t>, own: Var<'t>) -> Var<'t> {
        let part = |cols: Range<usize>| (!cols.is_empty()).then(|| joint.cols(cols));
        let parts = [part(0..self.slot.start), Some(own), part(self.slot.end..joint.shape()[1])];
        parts.into_iter().flatten().reduce(Var::concat).expect("its own")
    }
}

#[derive(Clone)]
pub(crate) struct Players {
    shape: DeterministicShape,
    pub(crate) all: Vec<Player>,
    /// The choices, which come first in an action, and its quantities.
    sizes: [usize; 2],
}

impl Players {
    pub(crate) fn new(shape: &DeterministicShape, interface: &Interface, rng: &mut Rng) -> Self {
        let (layout, action) = (interface.layout(), interface.action());
        let critic_inputs = interface.features() + action.mask_size() + action.quantities();
        let (features, mut end) = (VectorFeatures::new(layout, interface.shape().float_images), 0);
        let player = |(member, [vector, images]): (&Member, [Range<usize>; 2])| {
            let own = Sizes::of(vector.len() + images.len(), member.layout.action());
            let mut member = member.clone();
            (member.vector, member.presence) =
                (vector, member.presence.map(|at| features.before(at)));
            let sizes = Sizes { critic_inputs, first_option: member.mask.start, ..own };
            Player {
                networks: Deterministic::new(shape, sizes, rng),
                images,
                slot: append(&mut end, own.width),
                member,
            }
        };
        let all =
            layout.members().iter().zip(interface.shape().of_agents(layout)).map(player).collect();
        Self { shape: shape.clone(), all, sizes: [action.choices().len(), action.quantities()] }
    }

    /// The team's `features` as critics take them: zeros for agents that are absent, or that leave here. For
    /// the critic of the `viewer` that agent itself stays, since its truncation is no end of its value.
    pub(crate) fn state<'t>(&self, features: Var<'t>, viewer: Option<usize>) -> Var<'t> {
        let shape @ [_, width] = features.shape();
        let is_stale = |row: &[f32], player: &Player| {
            let switch = player.member.presence.map_or(1.0, |switch| row[switch]);
            switch < 0.0 || (switch == 0.0 && !player.images.is_empty())
        };
        if !features.values().chunks(width).any(|row| self.all.iter().any(|own| is_stale(row, own)))
        {
            return features;
        }
        features
            * features.tape().constant_from([features], shape, |[features], factors| {
                factors.fill(1.0);
                for (row, factors) in features.chunks(width).zip(factors.chunks_mut(width)) {
                    for (agent, player) in
                        self.all.iter().enumerate().filter(|(_, own)| is_stale(row, own))
                    {
                        let switch = player.member.presence.expect("a lone agent is never stale");
                        if viewer == Some(agent) && row[switch] < 0.0 {
                            factors[switch] = -1.0;
                            continue;
                        }
                        for part in [
                            player.member.vector.clone(),
                            player.images.clone(),
                            switch..switch + 1,
                        ] {
                            factors[part].fill(0.0);
                        }
                    }
                }
            })
    }

    /// The team's `joint` action, with zeros for those that are absent from a `state`.
    pub(crate) fn of_those_in<'t>(&self, state: Var<'t>, joint: Var<'t>) -> Var<'t> {
        let (shape @ [_, width], seen) = (joint.shape(), state.shape()[1]);
        joint.tape().constant_from([state, joint], shape, |[state, joint], out| {
            out.copy_from_slice(joint);
            for (row, out) in state.chunks(seen).zip(out.chunks_mut(width)) {
                let absent = self.all.iter().filter(|player| !player.member.is_in(row));
                absent.for_each(|player| out[player.slot.clone()].fill(0.0));
            }
        })
    }

    /// Rows of the team's actions as critics take them: choices one-hot, and zeros for the absent.
    pub(crate) fn for_critics<'t>(&self, features: Var<'t>, action: Var<'t>) -> Var<'t> {
        let ([rows, size], seen) = (action.shape(), features.shape()[1]);
        let width = self.all.last().map_or(0, |last| last.slot.end);
        action.tape().constant_from([features, action], [rows, width], |[features, action], out| {
            out.fill(0.0);
            for ((out, features), action) in
                out.chunks_exact_mut(width).zip(features.chunks(seen)).zip(action.chunks(size))
            {
                for Player { member, slot, .. } in &self.all {
                    match &action[member.action.clone()] {
                        _ if !member.is_in(features) => {}
                        own if member.mask.is_empty() => out[slot.clone()].copy_from_slice(own),
                        own => out[slot.start + own[0] as usize] = 1.0,
                    }
                }
            }
        })
    }

    /// Each actor's action, with a choice drawn if there is an `rng`.
    fn decide(&self, features: Var, mask: &[bool], mut rng: Option<&mut Rng>, actions: &mut [f32]) {
        for player @ Player { member, networks, slot, .. } in &self.all {
            let scores = networks.actor.scores(player.sees(features), mask);
            let rows = actions.chunks_exact_mut(self.sizes.iter().sum());
            for (row, own) in rows.zip(scores.values().chunks_exact(slot.len())) {
                match &mut row[member.action.clone()] {
                    out if member.mask.is_empty() => out.copy_from_slice(own),
                    out => out[0] = choose(own, rng.as_deref_mut()) as f32,
                }
            }
        }
    }
}

impl Model for Players {
    fn architecture(&self) -> Architecture {
        Architecture::Team(self.shape.clone())
    }

    /// The noise so far.
    fn state_size(&self) -> usize {
        if self.shape.drifts { self.sizes[1] } else { 0 }
    }

    fn act(&self, acting: Acting, actions: &mut [f32]) {
        let Acting { features, mask, mut rng, state, manner, .. } = acting;
        self.decide(features, mask, rng.as_deref_mut(), actions);
        let (Some(rng), [choices, quantities], size) = (rng, self.sizes, self.state_size()) else {
            return;
        };
        for (row, action) in actions.chunks_exact_mut(choices + quantities).enumerate() {
            manner.disturb(&mut action[choices..], &mut state[row * size..][..size], rng);
        }
    }

    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let size = self.sizes.iter().sum();
        let mut actions = vec![0.0; features.shape()[0] * size];
        self.decide(features, mask, None, &mut actions);
        let of_kind = |is_discrete| {
            let players = self.all.iter().filter(|p| p.networks.actor.is_discrete == is_discrete);
            let scores = players.map(|p| p.networks.actor.scores(p.sees(features), mask));
            let shown = scores.map(|own| if is_discrete { own.log_softmax().exp() } else { own });
            shown.reduce(Var::concat).map(widened).unwrap_or_default()
        };
        let seen = self.inspect_action(features, features.tape().constant(&actions, size));
        Inspection { probs: of_kind(true), mean: of_kind(false), ..seen.unwrap_or_default() }
    }

    fn inspect_action(&self, features: Var, action: Var) -> Option<Inspection> {
        let (joint, features) = (self.for_critics(features, action), self.state(features, None));
        let each = self.all.iter().map(|player| player.networks.critics.first_q(features, joint));
        Some(Inspection { value: widened(each.reduce(Var::concat)?), ..Inspection::default() })
    }
}

impl State for Players {
    fn visit(&mut self, visitor: &mut Visitor) {
        for (index, player) in self.all.iter_mut().enumerate() {
            visitor.part(&format!("agents.{index}"), &mut player.networks);
        }
    }
}
