//! An export's inputs and outputs: their names, and what lies between them and an agent's rows.

use std::collections::HashSet;

use kestrel_env::{DType, Key, Kind, Layout, Leaf, Space, append};
use serde::Serialize;
use serde_json::json;

use super::graph::{Graph, Value, concat};
use super::inputs::{Batch, Inputs, Observed};
use crate::Policy;

/// An agent's action, before its discrete parts are chosen.
pub(super) struct Decision<'g> {
    /// One for each entry of a mask. The first of the highest in each group is chosen.
    pub(super) scores: Option<Value<'g>>,
    pub(super) continuous: Option<Value<'g>>,
}

impl Decision<'_> {
    /// That of a team, from each agent's.
    pub(super) fn joined(each: Vec<Self>) -> Self {
        Self {
            scores: concat(each.iter().filter_map(|own| own.scores)),
            continuous: concat(each.iter().filter_map(|own| own.continuous)),
        }
    }
}

#[derive(Serialize)]
pub(super) struct Ports {
    agents: Vec<Agent>,
    /// The input's name, the output's, and their width.
    pub(super) state: Option<(String, String, usize)>,
    expects_masks: bool,
}

#[derive(Serialize)]
struct Agent {
    /// Only those of a team have one.
    name: Option<String>,
    observation: Tree,
    action: Tree,
    /// The input's name.
    mask: Option<String>,
    /// The entries of a mask for each discrete and each binary action.
    options: Vec<usize>,
    /// The start and the end of its own part of a team's state, which stays as it is while it is not asked.
    state: [usize; 2],
    #[serde(skip)]
    layout: Layout,
}

/// A space, with a name for each leaf.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Tree {
    Leaf(Port),
    Dict(Vec<(Key, Tree)>),
    Tuple(Vec<Tree>),
}

struct Port {
    name: String,
    leaf: Leaf,
    /// Whether only critics see it, so that it is no input.
    is_critic_only: bool,
}

impl Serialize for Port {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { name, leaf, is_critic_only } = self;
        let choices = leaf.is_discrete().then(|| leaf.bounds().collect::<Vec<_>>());
        let sequence = (leaf.kind() == Kind::Sequence).then_some(leaf);
        json!({"name": name, "dtype": leaf.dtype(), "shape": leaf.shape(), "choices": choices, "sequence": sequence, "critic_only": is_critic_only})
            .serialize(serializer)
    }
}

fn options((low, high): (f64, f64)) -> usize {
    (high - low) as usize + 1
}

/// The names that are taken.
#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    /// The `path` with dots between its parts, and underscores after it until that is new.
    fn take(&mut self, path: &[String]) -> String {
        let mut name = path.join(".");
        while name.is_empty() || !self.0.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    fn tree(&mut self, space: &Space, path: &[String]) -> Tree {
        let mut part = |space, key: String| self.tree(space, &[path, &[key]].concat());
        match space {
            Space::Leaf(leaf) => Tree::Leaf(Port {
                name: self.take(path),
                leaf: leaf.clone(),
                is_critic_only: false,
            }),
            Space::Tuple(parts) => Tree::Tuple(
                parts.iter().enumerate().map(|(i, own)| part(own, i.to_string())).collect(),
            ),
            Space::Dict(parts) => Tree::Dict(
                parts.iter().map(|(key, own)| (key.clone(), part(own, key.text()))).collect(),
            ),
        }
    }
}

impl Tree {
    /// Marks the leaves at these `places`, where its first is the `next`.
    fn mark_critic_only(&mut self, places: &[usize], next: &mut usize) {
        match self {
            Self::Leaf(port) => port.is_critic_only = places.contains(&append(next, 1).start),
            Self::Dict(parts) => {
                parts.iter_mut().for_each(|(_, part)| part.mark_critic_only(places, next))
            }
            Self::Tuple(parts) => {
                parts.iter_mut().for_each(|part| part.mark_critic_only(places, next))
            }
        }
    }

    /// The leaves that hold anything.
    fn ports(&self) -> Vec<&Port> {
        match self {
            Self::Leaf(port) => (port.leaf.size() > 0).then_some(port).into_iter().collect(),
            Self::Dict(parts) => parts.iter().flat_map(|(_, part)| part.ports()).collect(),
            Self::Tuple(parts) => parts.iter().flat_map(Self::ports).collect(),
        }
    }

    fn holds(&self, port: &Port, wanted: &str) -> bool {
        let Self::Dict(parts) = self else { return false };
        let under =
            parts.iter().filter(|(key, _)| matches!(key, Key::Text(text) if text == wanted));
        under.flat_map(|(_, part)| part.ports()).any(|own| own.name == port.name)
    }
}

impl Ports {
    pub(super) fn new(policy: &Policy) -> Self {
        let (layout, mut names) = (&policy.layout, Names::default());
        let state_size = if policy.needs_state(true) { policy.state_size() } else { 0 };
        let layouts: Vec<_> = match layout.members() {
            [] => vec![(None, layout)],
            team => team.iter().map(|own| (Some(own.name.clone()), &own.layout)).collect(),
        };
        // The observations' names are the user's own, and so have the first pick.
        let observe = |(name, layout): &(Option<String>, &Layout)| {
            let space = &layout.spaces().observation;
            let root = name.clone().or((!matches!(space, Space::Dict(_))).then(|| "obs".into()));
            names.tree(space, root.as_slice())
        };
        let observations: Vec<_> = layouts.iter().map(observe).collect();
        let agent = |((name, layout), observation): ((Option<String>, &Layout), Tree)| {
            let path = |root: &str| [&[root.into()], name.as_slice()].concat();
            Agent {
                action: names.tree(&layout.spaces().action, &path("action")),
                mask: (layout.shape().mask > 0).then(|| names.take(&path("action_masks"))),
                options: layout.action().mask_groups().map(|group| group.len()).collect(),
                state: [0; 2],
                layout: layout.clone(),
                observation,
                name,
            }
        };
        let mut agents: Vec<_> = layouts.into_iter().zip(observations).map(agent).collect();
        let mut parts = policy.agent_states.iter();
        for (index, networks) in policy.networks.iter().enumerate() {
            let own = policy.groups().get(index).map_or(&[0][..], |group| &group.agents);
            for (&agent, part) in own.iter().zip(&mut parts) {
                let critic_only = &networks.encoder.network.shape.critic_only;
                agents[agent].observation.mark_critic_only(critic_only, &mut 0);
                agents[agent].state = [part.range.start, part.range.end];
            }
        }
        if policy.groups().is_empty() && agents.len() > 1 {
            let size = policy.networks[0].encoder.network.shape.state_size();
            (0..).zip(&mut agents).for_each(|(i, own)| own.state = [i * size, (i + 1) * size]);
        }
        let [before, after] = ["state", "next_state"].map(|name| names.take(&[name.into()]));
        Self {
            agents,
            state: (state_size > 0).then_some((before, after, state_size)),
            expects_masks: policy.expects_masks(),
        }
    }

    /// Where inputs cannot be optional, there is one for masks only if the policy expects them.
    pub(super) fn observe<'g>(&self, graph: &'g Graph, has_optional_inputs: bool) -> Inputs<'g> {
        let input = |Port { name, leaf, is_critic_only }: &Port| {
            (!is_critic_only).then(|| graph.input(name, leaf.dtype(), leaf.shape()))
        };
        let given: Vec<Vec<_>> = (self.agents.iter())
            .map(|agent| {
                agent.observation.ports().into_iter().map(|port| (port, input(port))).collect()
            })
            .collect();
        let any =
            given.iter().flatten().find_map(|(port, own)| Some(Batch((*own)?, port.leaf.size())));
        let batch = any.expect("an actor sees something");
        let filled = |x, width| batch.filled(vec![x; width]).expect("it has a width");
        let is_masked = self.expects_masks
            || has_optional_inputs
            || self.agents.iter().any(|own| own.layout.holds_mask());

        let mut agents = Vec::new();
        for (Agent { observation, mask, layout, .. }, given) in self.agents.iter().zip(&given) {
            let (mut own, mut held) = (Observed::default(), Vec::new());
            for &(port @ Port { leaf, .. }, input) in given {
                let flat = || input.map(|input| input.reshape(&[leaf.size()]));
                if layout.holds_mask() && observation.holds(port, "action_mask") {
                    held.extend(flat().map(|flat| flat.cast(DType::Bool)));
                }
                if leaf.is_image() {
                    own.images.push(input)
                } else {
                    own.vector.push(
                        flat().map_or_else(|| filled(0.0, leaf.size()), |flat| columns(leaf, flat)),
                    )
                }
            }
            own.mask = mask.as_ref().filter(|_| is_masked).map(|name| {
                let width = layout.shape().mask;
                let otherwise = || match concat(held) {
                    Some(held) if layout.holds_mask_in_pieces() => {
                        held.gather(layout.action().mask_order())
                    }
                    held => held.unwrap_or_else(|| filled(1.0, width).cast(DType::Bool)),
                };
                match (has_optional_inputs, self.expects_masks) {
                    (true, _) => otherwise().unless_given(name),
                    (false, true) => graph.input(name, DType::Bool, &[width]),
                    (false, false) => otherwise(),
                }
            });
            agents.push(own);
        }
        let state =
            self.state.as_ref().map(|(name, _, size)| graph.input(name, DType::Float32, &[*size]));
        Inputs { agents, state, batch }
    }

    pub(super) fn give<'g>(
        &self,
        graph: &'g Graph,
        decision: &Decision<'g>,
        state: impl Iterator<Item = Value<'g>>,
    ) {
        let ports: Vec<_> = self.agents.iter().flat_map(|agent| agent.action.ports()).collect();
        let mut scales = self.agents.iter().flat_map(|agent| agent.layout.action().scales());
        // Among the scores, every discrete action comes before the first binary one.
        let chosen = ports.iter().filter(|port| port.leaf.is_discrete());
        let mut next_binary: usize = chosen.flat_map(|port| port.leaf.bounds()).map(options).sum();
        let (mut next_discrete, mut next_continuous) = (0, 0);
        for Port { name, leaf, .. } in ports {
            let scores = || decision.scores.expect("it has something to choose");
            let values = if leaf.is_discrete() {
                let counts: Vec<_> = leaf.bounds().map(options).collect();
                choose(scores(), &mut next_discrete, &counts)
                    + graph.row(DType::Int64, leaf.bounds().map(|(low, _)| low))
            } else if leaf.kind() == Kind::MultiBinary || leaf.dtype() == DType::Bool {
                choose(scores(), &mut next_binary, &vec![2; leaf.size()])
            } else {
                next_continuous += leaf.size();
                let all = decision.continuous.expect("it has continuous actions");
                let own = all.cols(next_continuous - leaf.size()..next_continuous);
                in_units(leaf, own, &scales.by_ref().take(leaf.size()).collect::<Vec<_>>())
            };
            values.reshape(leaf.shape()).cast(leaf.dtype()).output(
                name,
                leaf.dtype(),
                leaf.shape(),
            );
        }
        if let Some(((_, name, size), state)) = self.state.as_ref().zip(concat(state)) {
            state.output(name, DType::Float32, &[*size]);
        }
    }
}

/// The numbers themselves, or each discrete value counted from 1.
fn columns<'g>(leaf: &Leaf, flat: Value<'g>) -> Value<'g> {
    if !leaf.is_discrete() {
        return flat;
    }
    flat.cast(DType::Int64) - flat.graph.row(DType::Int64, leaf.bounds().map(|(low, _)| low - 1.0))
}

/// The best of each of some groups of `scores`, which lie one after another from `next` on.
fn choose<'g>(scores: Value<'g>, next: &mut usize, counts: &[usize]) -> Value<'g> {
    let widest = counts.iter().copied().max().unwrap_or(1);
    // A short group is filled up with its last entry, which so wins no tie that it would not have.
    let cols = counts.iter().flat_map(|&count| {
        let first = std::mem::replace(next, *next + count);
        (0..widest).map(move |option| first + option.min(count - 1))
    });
    scores.gather(cols).reshape(&[counts.len(), widest]).argmax(2).reshape(&[counts.len()])
}

/// Some runtimes have no 64-bit floats, so they are used only where the space needs them.
fn in_units<'g>(leaf: &Leaf, scaled: Value<'g>, scales: &[(f64, f64)]) -> Value<'g> {
    let dtype = if leaf.dtype() == DType::Float32 { DType::Float32 } else { DType::Float64 };
    let rows = |pairs: &[(f64, f64)]| {
        let (first, second): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        [first, second].map(|row| scaled.graph.row(dtype, row))
    };
    let ([centre, radius], [low, high]) = (rows(scales), rows(&leaf.bounds().collect::<Vec<_>>()));
    let value = (centre + radius * scaled.cast(dtype)).max(low).min(high);
    if leaf.dtype().is_float() {
        return value;
    }
    (value + value.sign() * scaled.graph.row(dtype, [0.5])).cast(DType::Int64)
}
