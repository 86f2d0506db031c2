//! Several Q-networks that act as one.

use kestrel_nn::Var;

use super::QNetwork;
use crate::model::{
    Acting, Aggregation, Architecture, Inspection, Model, chosen, masked, mean_of, one_hot, widened,
};
use crate::state::{State, Visitor};

#[derive(Clone)]
pub(crate) struct QEnsemble {
    pub(crate) members: Vec<QNetwork>,
    pub(crate) aggregation: Aggregation,
}

impl QEnsemble {
    /// The share of the members that think each action best.
    fn votes<'t>(&self, features: Var<'t>, mask: &[bool]) -> Var<'t> {
        mean_of(self.members.iter().map(|member| {
            let q = masked(member.q(features), mask);
            one_hot(q.argmax(), q.shape()[1])
        }))
    }
}

impl Model for QEnsemble {
    fn architecture(&self) -> Architecture {
        let (member, aggregation) = (self.members[0].shape.clone(), self.aggregation);
        Architecture::QEnsemble { member, count: self.members.len(), aggregation }
    }

    /// The member that is followed.
    fn state_size(&self) -> usize {
        usize::from(self.aggregation == Aggregation::Vote)
    }

    fn act(&self, Acting { features, mask, rng, state, .. }: Acting, actions: &mut [f32]) {
        let count = self.members.len();
        let scores = match (self.aggregation, rng) {
            (Aggregation::Average, mut rng) => mean_of(
                self.members.iter().map(|member| member.outputs(features, rng.as_deref_mut()).q()),
            ),
            (Aggregation::Vote, None) => self.votes(features, mask),
            (Aggregation::Vote, Some(rng)) => {
                for followed in
                    state.iter_mut().filter(|followed| chosen(**followed, count).is_none())
                {
                    *followed = (rng.below(count) + 1) as f32;
                }
                for (k, member) in self.members.iter().enumerate() {
                    let rows = (0..state.len()).filter(|&row| chosen(state[row], count) == Some(k));
                    if rows.clone().next().is_some() {
                        let best =
                            masked(member.outputs(features, Some(rng)).q(), mask).argmax().values();
                        rows.for_each(|row| actions[row] = best[row]);
                    }
                }
                return;
            }
        };
        actions.copy_from_slice(&masked(scores, mask).argmax().values());
    }

    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let mut seen =
            Inspection::of_q(mean_of(self.members.iter().map(|member| member.q(features))), mask);
        if self.aggregation == Aggregation::Vote {
            seen.probs = widened(self.votes(features, mask));
        }
        seen
    }
}

impl State for QEnsemble {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("members", &mut self.members);
    }
}
