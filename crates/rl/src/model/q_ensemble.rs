//! Several Q-networks that act as one.

use kestrel_nn::Var;
use serde::{Deserialize, Serialize};

use super::distribution::one_hot;
use super::{Acting, Architecture, Inspection, Model, QNetwork, chosen, masked, widened};
use crate::state::{State, Visitor};

/// How the members come to one action.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Accord {
    /// The best under the mean of their values.
    Average,
    /// The one that most of them think best. Exploring follows one member for a whole episode.
    Vote,
}

#[derive(Clone)]
pub(crate) struct QEnsemble {
    pub(crate) members: Vec<QNetwork>,
    pub(crate) accord: Accord,
}

/// The element-wise mean of some values of one shape.
pub(crate) fn mean_of<'t>(values: impl ExactSizeIterator<Item = Var<'t>>) -> Var<'t> {
    let count = values.len() as f32;
    values.reduce(|a, b| a + b).expect("there is a value") / count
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
        let (member, accord) = (self.members[0].shape.clone(), self.accord);
        Architecture::QEnsemble { member, count: self.members.len(), accord }
    }

    /// The member that is followed.
    fn state_size(&self) -> usize {
        usize::from(self.accord == Accord::Vote)
    }

    fn act(&self, Acting { features, mask, rng, state, .. }: Acting, actions: &mut [f32]) {
        let count = self.members.len();
        let scores = match (self.accord, rng) {
            (Accord::Average, mut rng) => mean_of(
                self.members.iter().map(|member| member.outputs(features, rng.as_deref_mut()).q()),
            ),
            (Accord::Vote, None) => self.votes(features, mask),
            (Accord::Vote, Some(rng)) => {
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
        if self.accord == Accord::Vote {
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
