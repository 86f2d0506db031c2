//! An export's inputs, as the rows that networks take.

use kestrel_env::{DType, Group, Layout};

use super::graph::{Value, concat};
use crate::policy::AgentState;

/// Some inputs, laid out as a row of observations is.
#[derive(Clone, Default)]
pub(super) struct Observed<'g> {
    /// The leaves of the vector, each in its own type.
    pub(super) vector: Vec<Value<'g>>,
    /// Those of bytes. One that only critics see is no input.
    pub(super) images: Vec<Option<Value<'g>>>,
    pub(super) mask: Option<Value<'g>>,
    pub(super) state: Option<Value<'g>>,
}

pub(super) struct Inputs<'g> {
    /// Those of each agent, without the state.
    pub(super) agents: Vec<Observed<'g>>,
    pub(super) state: Option<Value<'g>>,
    pub(super) batch: Batch<'g>,
}

/// Any input and its size, which shows how many rows there are.
#[derive(Clone, Copy)]
pub(super) struct Batch<'g>(pub(super) Value<'g>, pub(super) usize);

impl<'g> Batch<'g> {
    /// The same `values` in every row, if there are any.
    pub(super) fn filled(self, values: Vec<f64>) -> Option<Value<'g>> {
        let Self(any, size) = self;
        (!values.is_empty()).then(|| {
            let zero =
                any.reshape(&[size]).cols(0..1).cast(DType::Bool).float() * any.graph.number(0.0);
            zero + any.graph.row(DType::Float32, values)
        })
    }
}

impl<'g> Inputs<'g> {
    /// The row of the only agent, or of a whole team.
    pub(super) fn joined(&self) -> Observed<'g> {
        let (agents, count) = (|| self.agents.iter(), self.agents.len());
        // The flags that say who of a team is there. No actor looks at them.
        let flags = self.batch.filled(vec![1.0; if count > 1 { count } else { 0 }]);
        Observed {
            vector: agents().flat_map(|own| own.vector.clone()).chain(flags).collect(),
            images: agents().flat_map(|own| own.images.clone()).collect(),
            mask: concat(agents().filter_map(|own| own.mask)),
            state: self.state,
        }
    }

    /// The row of the agent at this `place` in a `group`. Zeros stand for the state of the `team`.
    pub(super) fn of_agent(
        &self,
        team: &Layout,
        group: &Group,
        place: usize,
        part: &AgentState,
    ) -> Observed<'g> {
        let mut own = self.agents[group.agents[place]].clone();
        let mut added: Vec<_> = group.identity(place).collect();
        added.resize(group.layout.shape().vector - group.first(team).vector.len(), 0.0);
        own.vector.extend(self.batch.filled(added));
        let state = self.state.filter(|_| !part.range.is_empty());
        Observed { state: state.map(|all| all.cols(part.range.clone())), ..own }
    }
}
