//! A team whose agents act as the rows of a batch, one batch for each group that shares weights.

use std::ops::Range;

use kestrel_env::{Group, Layout, Observations, append};

use super::networks::{Choices, Networks};

/// One agent's part of the state that a policy carries for an environment.
pub(crate) struct AgentState {
    pub(crate) range: Range<usize>,
    /// The numbers at its start that are the encoder's memory.
    pub(crate) memory: usize,
}

impl AgentState {
    /// Each agent of each of the `groups` in turn, or without any, the one part that there is.
    pub(super) fn all(groups: &[Group], networks: &[Networks]) -> Vec<Self> {
        let (mut all, mut end) = (Vec::new(), 0);
        for (index, own) in networks.iter().enumerate() {
            for _ in 0..groups.get(index).map_or(1, |group| group.agents.len()) {
                all.push(Self {
                    range: append(&mut end, own.state_size()),
                    memory: own.memory_size(),
                });
            }
        }
        all
    }
}

/// The groups, and the buffers of their batches.
pub(super) struct Sharing {
    pub(super) groups: Vec<Group>,
    batches: Vec<Observations>,
    /// The team's row and the place in its group of each agent that is there.
    present: Vec<(usize, usize)>,
    state: Vec<f32>,
    actions: Vec<f32>,
    log_probs: Vec<f32>,
}

impl Sharing {
    pub(super) fn new(groups: Vec<Group>) -> Self {
        let batches =
            groups.iter().map(|group| Observations::new(group.layout.shape(), 0)).collect();
        let (present, state, actions, log_probs) = Default::default();
        Self { groups, batches, present, state, actions, log_probs }
    }

    /// Has each group `act` on the rows of its agents that are there. The state of the others stays as it is.
    pub(super) fn act(
        &mut self,
        team: &Layout,
        parts: &[AgentState],
        obs: &Observations,
        all: Choices,
        mut act: impl FnMut(usize, &Observations, Choices),
    ) {
        let Self { groups, batches, present, state, actions, log_probs } = self;
        let (state_size, action_size) = (all.state.len() / obs.rows(), team.action().size());
        all.actions.fill(0.0);
        let mut end = 0;
        for (index, (group, batch)) in groups.iter().zip(batches).enumerate() {
            let first = append(&mut end, group.agents.len()).start;
            let member = |place: usize| &team.members()[group.agents[place]];
            present.clear();
            for row in 0..obs.rows() {
                let places =
                    (0..group.agents.len()).filter(|&place| member(place).is_in(obs.row(row).0));
                present.extend(places.map(|place| (row, place)));
            }
            if present.is_empty() {
                continue;
            }
            batch.resize(present.len());
            state.clear();
            for (at, &(row, place)) in present.iter().enumerate() {
                group.write(team, place, obs.row(row), batch, at);
                state.extend(&all.state[row * state_size..][parts[first + place].range.clone()]);
            }
            let (size, width) = (parts[first].range.len(), group.layout.action().size());
            actions.resize(present.len() * width, 0.0);
            log_probs.resize(if all.log_probs.is_empty() { 0 } else { present.len() }, 0.0);
            act(index, batch, Choices { state, actions, log_probs });
            for (at, &(row, place)) in present.iter().enumerate() {
                all.state[row * state_size..][parts[first + place].range.clone()]
                    .copy_from_slice(&state[at * size..][..size]);
                all.actions[row * action_size..][member(place).action.clone()]
                    .copy_from_slice(&actions[at * width..][..width]);
                if let Some(&own) = log_probs.get(at) {
                    all.log_probs[row * parts.len() + first + place] = own;
                }
            }
        }
    }
}
