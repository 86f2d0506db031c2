//! Two stacks on one input, such as twin critics, each on a thread of its own.
//!
//! Each core then keeps one network's weights and activations to itself, where sharing out rows
//! would send both across. The numbers are the same either way.

use super::{Graph, Op, Var};
use crate::stack::{Backward, Stack};
use crate::workspace::Workspace;

impl Stack {
    /// The outputs of each of `stacks` for the same `input`.
    #[track_caller]
    pub fn forward_each<'t, const N: usize>(stacks: &[Self; N], input: Var<'t>) -> [Var<'t>; N] {
        let devices = stacks.each_ref().map(|stack| stack.device(input.tape, input.rows));
        let shared = devices[0].filter(|_| devices.iter().all(Option::is_some));
        if let Some(outputs) = shared.and_then(|device| Self::forward_on(device, stacks, input)) {
            return std::array::from_fn(|i| outputs[i]);
        }
        let is_on_cpu = devices.iter().all(Option::is_none);
        if N != 2 || !is_on_cpu || !stacks[0].suits_twins(input.rows, &input.tape.workspace()) {
            return stacks.each_ref().map(|stack| stack.forward(input));
        }
        let hidden = |stack: &Self| stack.hidden_start(stack.depth() - 1, input.rows);
        let outputs = stacks.each_ref().map(|stack| {
            input.expect_shape([input.rows, stack.shape(0).0]);
            let cols = stack.shape(stack.depth() - 1).1;
            input.tape.record_keeping(hidden(stack), input.rows, cols, |_, _, _| {
                let (stack, version) = (stack.clone(), stack.block().read().version);
                Op::Stack { input: input.node, stack, version, is_perturbed: false }
            })
        });

        let Graph { nodes, values, .. } = &mut *input.tape.graph.borrow_mut();
        let starts = [0, 1].map(|i| nodes[outputs[i].node].range.start - hidden(&stacks[i]));
        let (earlier, own) = values.split_at_mut(starts[0]);
        let (x, places) =
            (&earlier[nodes[input.node].range.clone()], own.split_at_mut(starts[1] - starts[0]));
        let workspace = &mut *input.tape.workspace();
        let (team, apart) = workspace.apart(2);
        let pieces = stacks.iter().zip(<[_; 2]>::from(places)).zip(apart);
        team.for_each(pieces, |((stack, place), workspace)| {
            let (hidden, rest) = place
                .split_at_mut(stack.hidden_start(stack.depth() - 1, x.len() / stack.shape(0).0));
            let len = x.len() / stack.shape(0).0 * stack.shape(stack.depth() - 1).1;
            stack.run(&stack.block().read().data, x, hidden, &mut rest[..len], workspace);
        });
        outputs
    }
}

/// The backward passes of twins, which add to `input_gradient` in the order that the tape would.
pub(super) fn run_backward(
    twins: [(&Stack, u64, Backward); 2],
    mut input_gradient: Option<&mut [f32]>,
    workspace: &mut Workspace,
) {
    let (team, apart) = workspace.apart(2);
    let ends = twins.each_ref().map(|(stack, _, pass)| (*stack, pass.output_gradient));
    team.for_each(twins.into_iter().zip(&mut *apart), |((stack, version, pass), workspace)| {
        stack.run_backward(version, None, pass, workspace);
    });
    for ((stack, output_gradient), workspace) in ends.into_iter().zip(apart).rev() {
        if let Some(gradient) = &mut input_gradient {
            stack.add_input_gradient(
                &stack.block().read().data,
                output_gradient,
                gradient,
                workspace,
            );
        }
    }
}
