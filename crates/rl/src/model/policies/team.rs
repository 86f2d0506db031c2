//! The networks of a team: for each agent an actor on its own observation, and a critic of everything.

use std::ops::Range;

use kestrel_env::{Member, Rng, append};
use kestrel_nn::Var;

use super::Deterministic;
use crate::model::{
    Acting, Architecture, DeterministicShape, Inspection, Interface, Model, Widths, choose, pink,
    team_widths, widened,
};
use crate::state::{State, Visitor};

#[derive(Clone)]
pub(crate) struct AgentNetworks {
    /// With its places among the features, and not among a vector's columns.
    pub(crate) member: Member,
    pub(crate) networks: Deterministic,
    /// The features of its images.
    images: Range<usize>,
    /// Those of its memory.
    memory: Range<usize>,
    /// Its columns of the action that critics take.
    slot: Range<usize>,
}

impl AgentNetworks {
    /// Its own among the team's `features`.
    pub(crate) fn features<'t>(&self, features: Var<'t>) -> Var<'t> {
        let parts = [&self.member.vector, &self.images, &self.memory]
            .into_iter()
            .filter(|part| !part.is_empty());
        parts
            .map(|part| features.cols(part.clone()))
            .reduce(Var::concat)
            .expect("it sees something")
    }

    /// 1 where it is in the episode and 0 elsewhere, as `[B, 1]`, unless it always is.
    pub(crate) fn presence<'t>(&self, features: Var<'t>) -> Option<Var<'t>> {
        self.member.presence.map(|flag| features.cols(flag..flag + 1).detach())
    }

    /// The team's `joint` action, with `own` in its place.
    pub(crate) fn replace_action<'t>(&self, joint: Var<'t>, own: Var<'t>) -> Var<'t> {
        let part = |cols: Range<usize>| (!cols.is_empty()).then(|| joint.cols(cols));
        let parts = [part(0..self.slot.start), Some(own), part(self.slot.end..joint.shape()[1])];
        parts.into_iter().flatten().reduce(Var::concat).expect("its own")
    }
}

#[derive(Clone)]
pub(crate) struct TeamNetworks {
    shape: DeterministicShape,
    pub(crate) all: Vec<AgentNetworks>,
    /// The discrete actions, which come first in a row, and the continuous ones.
    sizes: [usize; 2],
}

impl TeamNetworks {
    pub(crate) fn new(shape: &DeterministicShape, interface: &Interface, rng: &mut Rng) -> Self {
        let (layout, action) = (interface.layout(), interface.action());
        let (encoder, mut end) = (interface.shape(), 0);
        let features = encoder.vector(layout);
        let agent = |((member, [vector, images, memory]), widths): (
            (&Member, [Range<usize>; 3]),
            Widths,
        )| {
            let mut member = member.clone();
            (member.vector, member.presence) =
                (vector, member.presence.map(|at| features.before(at)));
            let mask_start = (!member.mask.is_empty()).then_some(member.mask.start);
            AgentNetworks {
                networks: Deterministic::with_widths(shape, widths, mask_start, rng),
                images,
                memory,
                slot: append(&mut end, widths.actor_outputs),
                member,
            }
        };
        let members = layout.members().iter().zip(encoder.of_agents(layout));
        let all = members.zip(team_widths(layout, encoder)).map(agent).collect();
        Self { shape: shape.clone(), all, sizes: [action.choices().len(), action.quantities()] }
    }

    /// The team's `features` as critics take them: zeros for agents that are absent, or that leave here. For
    /// the critic of the `viewer` that agent itself stays, since its truncation is no end of its value.
    pub(crate) fn state<'t>(&self, features: Var<'t>, viewer: Option<usize>) -> Var<'t> {
        let shape @ [_, width] = features.shape();
        let is_stale = |row: &[f32], agent: &AgentNetworks| {
            let flag = agent.member.presence.map_or(1.0, |flag| row[flag]);
            flag < 0.0 || (flag == 0.0 && agent.images.len() + agent.memory.len() > 0)
        };
        if !features.values().chunks(width).any(|row| self.all.iter().any(|own| is_stale(row, own)))
        {
            return features;
        }
        features
            * features.tape().constant_from([features], shape, |[features], factors| {
                factors.fill(1.0);
                for (row, factors) in features.chunks(width).zip(factors.chunks_mut(width)) {
                    for (index, agent) in
                        self.all.iter().enumerate().filter(|(_, own)| is_stale(row, own))
                    {
                        let flag = agent.member.presence.expect("a lone agent is never stale");
                        if viewer == Some(index) && row[flag] < 0.0 {
                            factors[flag] = -1.0;
                            continue;
                        }
                        for part in
                            [&agent.member.vector, &agent.images, &agent.memory, &(flag..flag + 1)]
                        {
                            factors[part.clone()].fill(0.0);
                        }
                    }
                }
            })
    }

    /// The team's `joint` action, with zeros for those that are absent from a `state`.
    pub(crate) fn without_absent<'t>(&self, state: Var<'t>, joint: Var<'t>) -> Var<'t> {
        let (shape @ [_, width], seen) = (joint.shape(), state.shape()[1]);
        joint.tape().constant_from([state, joint], shape, |[state, joint], out| {
            out.copy_from_slice(joint);
            for (row, out) in state.chunks(seen).zip(out.chunks_mut(width)) {
                let absent = self.all.iter().filter(|agent| !agent.member.is_in(row));
                absent.for_each(|agent| out[agent.slot.clone()].fill(0.0));
            }
        })
    }

    /// Rows of the team's actions as critics take them: discrete ones one-hot, and zeros for the absent.
    pub(crate) fn for_critics<'t>(&self, features: Var<'t>, action: Var<'t>) -> Var<'t> {
        let ([rows, size], seen) = (action.shape(), features.shape()[1]);
        let width = self.all.last().map_or(0, |last| last.slot.end);
        action.tape().constant_from([features, action], [rows, width], |[features, action], out| {
            out.fill(0.0);
            for ((out, features), action) in
                out.chunks_exact_mut(width).zip(features.chunks(seen)).zip(action.chunks(size))
            {
                for AgentNetworks { member, slot, .. } in &self.all {
                    match &action[member.action.clone()] {
                        _ if !member.is_in(features) => {}
                        own if member.mask.is_empty() => out[slot.clone()].copy_from_slice(own),
                        own => out[slot.start + own[0] as usize] = 1.0,
                    }
                }
            }
        })
    }

    /// Each actor's action, with a discrete one drawn if there is an `rng`.
    fn decide(&self, features: Var, mask: &[bool], mut rng: Option<&mut Rng>, actions: &mut [f32]) {
        for agent @ AgentNetworks { member, networks, slot, .. } in &self.all {
            let scores = networks.actor.scores(agent.features(features), mask);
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

impl Model for TeamNetworks {
    fn architecture(&self) -> Architecture {
        Architecture::Team(self.shape.clone())
    }

    /// The noise so far.
    fn state_size(&self) -> usize {
        if self.shape.has_ou_noise { self.sizes[1] } else { 0 }
    }

    fn act(&self, acting: Acting, actions: &mut [f32]) {
        let Acting { features, mask, mut rng, state, pink, exploration_mode, .. } = acting;
        self.decide(features, mask, rng.as_deref_mut(), actions);
        let (Some(rng), [discrete, continuous], size) = (rng, self.sizes, self.state_size()) else {
            return;
        };
        for (row, action) in actions.chunks_exact_mut(discrete + continuous).enumerate() {
            exploration_mode.add_noise(
                &mut action[discrete..],
                &mut state[row * size..][..size],
                pink::row(pink, row, continuous),
                rng,
            );
        }
    }

    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let size = self.sizes.iter().sum();
        let mut actions = vec![0.0; features.shape()[0] * size];
        self.decide(features, mask, None, &mut actions);
        let of_kind = |is_discrete| {
            let agents = self.all.iter().filter(|p| p.networks.actor.is_discrete == is_discrete);
            let scores = agents.map(|p| p.networks.actor.scores(p.features(features), mask));
            let shown = scores.map(|own| if is_discrete { own.log_softmax().exp() } else { own });
            shown.reduce(Var::concat).map(widened).unwrap_or_default()
        };
        let seen = self.inspect_action(features, features.tape().constant(&actions, size));
        Inspection { probs: of_kind(true), mean: of_kind(false), ..seen.unwrap_or_default() }
    }

    fn inspect_action(&self, features: Var, action: Var) -> Option<Inspection> {
        let (joint, features) = (self.for_critics(features, action), self.state(features, None));
        let each = self.all.iter().map(|agent| agent.networks.critics.first_q(features, joint));
        Some(Inspection { value: widened(each.reduce(Var::concat)?), ..Inspection::default() })
    }
}

impl State for TeamNetworks {
    fn visit(&mut self, visitor: &mut Visitor) {
        for (index, agent) in self.all.iter_mut().enumerate() {
            visitor.part(&format!("agents.{index}"), &mut agent.networks);
        }
    }
}
