//! Two stacks on one input, such as twin critics, each on a thread of its own.
//!
//! Each core then keeps one network's weights and activations to itself, where sharing out rows
//! would send both across. The numbers are the same either way.

use rand::Rng;

use super::{Graph, Op, Var};
use crate::layer::{Layer, Mode};
use crate::stack::Stack;
use crate::stack::backward::Backward;
use crate::stack::forward::Forward;
use crate::stack::plan::{Context, WORTH_A_THREAD};
use crate::workspace::Workspace;

impl Stack {
    /// The outputs of each of `stacks` for the same `input`, in inference mode.
    #[track_caller]
    pub fn forward_each<'t, const N: usize>(stacks: &[Self; N], input: Var<'t>) -> [Var<'t>; N] {
        Self::forward_each_with(stacks, [Context::INFERENCE; N], input)
    }

    /// The same in any `mode`, with dropout's masks from `rng`. It draws no noise on weights.
    #[track_caller]
    #[doc(hidden)]
    pub fn forward_each_in<'t, const N: usize>(
        mode: Mode,
        stacks: &[Self; N],
        input: Var<'t>,
        rng: &mut impl Rng,
    ) -> [Var<'t>; N] {
        let contexts = stacks.each_ref().map(|stack| stack.context(mode, Some(rng)));
        Self::forward_each_with(stacks, contexts, input)
    }

    #[track_caller]
    fn forward_each_with<'t, const N: usize>(
        stacks: &[Self; N],
        contexts: [Context; N],
        input: Var<'t>,
    ) -> [Var<'t>; N] {
        let (tape, rows) = (input.tape, input.rows);
        let devices = stacks.each_ref().map(|stack| stack.device(tape, rows));
        let shared = devices[0].filter(|_| devices.iter().all(Option::is_some));
        let placed = |device| Self::forward_on(device, stacks, &contexts, input);
        if let Some(outputs) = shared.and_then(placed) {
            return std::array::from_fn(|i| outputs[i]);
        }
        let is_on_cpu = devices.iter().all(Option::is_none);
        if N != 2 || !is_on_cpu || !stacks[0].suits_twins(rows, &tape.workspace()) {
            return std::array::from_fn(|i| stacks[i].forward_with(contexts[i], input));
        }
        let hidden = |stack: &Self| stack.plan().hidden_len(rows);
        let outputs: [Var; N] = std::array::from_fn(|i| {
            let (stack, mode) = (&stacks[i], contexts[i].mode);
            input.expect_shape([rows, stack.plan().inputs()]);
            tape.record_keeping(hidden(stack), rows, stack.outputs(), |_, _, _| {
                let (stack, version) = (stack.clone(), stack.block().read().version);
                Op::Stack {
                    input: input.node,
                    counts: None,
                    stack,
                    version,
                    mode,
                    is_perturbed: false,
                }
            })
        });

        let Graph { nodes, values, .. } = &mut *tape.graph.borrow_mut();
        let starts = [0, 1].map(|i| nodes[outputs[i].node].range.start - hidden(&stacks[i]));
        let (earlier, own) = values.split_at_mut(starts[0]);
        let (input, places) =
            (&earlier[nodes[input.node].range.clone()], own.split_at_mut(starts[1] - starts[0]));
        let workspace = &mut *tape.workspace();
        let (pool, apart) = workspace.apart(2);
        let pieces = stacks.iter().zip(contexts).zip(<[_; 2]>::from(places)).zip(apart);
        pool.for_each(pieces, |(((stack, context), place), workspace)| {
            let (hidden, rest) = place.split_at_mut(hidden(stack));
            let (output, stored) = (&mut rest[..rows * stack.outputs()], stack.block().read());
            let pass =
                Forward { context, values: stored.data(), input, counts: &[], hidden, output };
            stack.plan().forward(0, pass, workspace);
            drop(stored);
            stack.track_statistics(context.mode, hidden, rows);
        });
        outputs
    }

    /// Whether it and a twin are worth a thread each, and there are too few to share out rows widely.
    pub(super) fn suits_twins(&self, rows: usize, workspace: &Workspace) -> bool {
        matches!(workspace.pool.share(2 * rows * self.plan().means, WORTH_A_THREAD), 2 | 3)
            // A convolution shares out its own work.
            && !self.plan().has(|layer| matches!(layer, Layer::Conv(..)))
    }
}

/// The backward passes of twins, which add to `input_gradient` in the order that the tape would.
pub(super) fn run_backward(
    twins: [(&Stack, u64, Backward); 2],
    mut input_gradient: Option<&mut [f32]>,
    workspace: &mut Workspace,
) {
    let (pool, apart) = workspace.apart(2);
    let ends = twins.each_ref().map(|(stack, _, pass)| (*stack, pass.output_gradient));
    pool.for_each(twins.into_iter().zip(&mut *apart), |((stack, version, pass), workspace)| {
        stack.run_backward(version, None, pass, workspace);
    });
    for ((stack, output_gradient), workspace) in ends.into_iter().zip(apart).rev() {
        if let Some(gradient) = &mut input_gradient {
            stack.plan().add_input_gradient(
                stack.block().read().data(),
                output_gradient,
                gradient,
                workspace,
            );
        }
    }
}
