//! Small operations that several models use.

use kestrel_nn::{Block, Stack, Var};

/// The `features` that an `actor` takes, which are all but those at the end that only critics see.
#[inline]
pub(super) fn for_actor<'t>(actor: &Stack, features: Var<'t>) -> Var<'t> {
    let inputs = actor.inputs();
    if features.shape()[1] > inputs { features.cols(0..inputs) } else { features }
}

/// The `inputs` that a `critic` takes, which are all but the features at the start that are an actor's own.
#[inline]
pub(crate) fn for_critic<'t>(critic: &Stack, inputs: Var<'t>) -> Var<'t> {
    let (all, own) = (inputs.shape()[1], critic.inputs());
    if all > own { inputs.cols(all - own..all) } else { inputs }
}

/// The one of `count` things that a state names. It counts them from 1, so that 0 is none yet.
pub(super) fn chosen(state: f32, count: usize) -> Option<usize> {
    (state as usize).checked_sub(1).filter(|&index| index < count)
}

/// `target = (1 - tau) target + tau online`, block by block.
pub(crate) fn polyak_update<'a>(
    target: impl Iterator<Item = &'a Block>,
    online: impl Iterator<Item = &'a Block>,
    tau: f32,
) {
    target.zip(online).for_each(|(target, online)| target.move_toward(online, tau));
}

/// The element-wise mean of some values of one shape.
pub(crate) fn mean_of<'t>(values: impl ExactSizeIterator<Item = Var<'t>>) -> Var<'t> {
    let count = values.len() as f32;
    values.reduce(|a, b| a + b).expect("there is a value") / count
}
