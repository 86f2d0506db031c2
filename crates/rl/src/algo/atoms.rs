//! The targets of critics that learn a distribution over fixed atoms, and a watch for those that leave them.

use kestrel_nn::Var;
use serde::{Deserialize, Serialize};

use super::{Log, Run};
use crate::maths::projection::Support;
use crate::model::Head;
use crate::state::{State, Visitor};

/// Evenly spaced returns.
#[derive(Clone, Copy)]
pub(super) struct Atoms {
    count: usize,
    min: f64,
    max: f64,
    is_normalized: bool,
}

impl Atoms {
    /// Between the `bounds` that are given, and otherwise as far as `reach` from 0.
    pub(super) fn new(count: usize, bounds: [Option<f64>; 2], reach: f64, run: &Run) -> Self {
        let (min, max) = (bounds[0].unwrap_or(-reach), bounds[1].unwrap_or(reach));
        Self { count, min, max, is_normalized: run.normalize_reward }
    }

    pub(super) fn head(self) -> Head {
        Head::Atoms { count: self.count, min: self.min, max: self.max }
    }

    pub(super) fn check(self) -> Result<(), String> {
        let Self { min, max, .. } = self;
        if (min as f32) < max as f32 {
            return Ok(());
        }
        Err(format!(
            "v_min is {min} and v_max is {max}; set them below and above every discounted return"
        ))
    }
}

/// Logs the mass on the outermost atoms, and how far the mean is from that of the `target`.
pub(super) fn describe_distribution(head: &Head, logits: Var, target: Var, log: &mut Log) {
    let (probs, atoms) = (logits.probs(), head.width());
    log.add("train/edge_mass", (probs.cols(0..1) + probs.cols(atoms - 1..atoms)).mean().item());
    log.add("train/td_error", head.mean_under(target - probs).abs().mean().item());
}

/// Watches for targets that fall outside the atoms, and so pile up on the outermost.
#[derive(Default, Serialize, Deserialize)]
pub struct Overflow {
    /// Their share of the mass, averaged over the last few hundred updates.
    share: f32,
    /// The same average of the rewards' sizes, and of what of them lies beyond the atoms. A rare
    /// large reward loses much of its worth with hardly any mass.
    paid: f32,
    cut: f32,
    updates: u64,
    has_warned: bool,
}

impl Overflow {
    /// Moves each atom z of `probs` to `reward + discount z`, and projects that back on the atoms.
    pub(super) fn project<'t>(
        &mut self,
        atoms: Atoms,
        probs: Var<'t>,
        [reward, discount]: [Var<'t>; 2],
        log: &mut Log,
    ) -> Var<'t> {
        let (support, mut beyond) = (Support { min: atoms.min as f32, max: atoms.max as f32 }, 0.0);
        let (inputs, shape) = ([probs, reward, discount], probs.shape());
        let target = probs.tape().constant_from(inputs, shape, |[probs, reward, discount], out| {
            let rows = probs.chunks(atoms.count).zip(out.chunks_mut(atoms.count));
            for (row, (probs, out)) in rows.enumerate() {
                beyond += support.project(probs, reward[row], discount[row], out);
            }
        });
        self.watch(beyond / shape[0] as f32, &reward.values(), atoms, log);
        target
    }

    fn watch(&mut self, share: f32, rewards: &[f32], atoms: Atoms, log: &mut Log) {
        const MEMORY: u64 = 300;
        let Atoms { count, min, max, is_normalized } = atoms;
        let sum = |beyond: f32| rewards.iter().map(|r| (r.abs() - beyond).max(0.0)).sum::<f32>();
        let reach = max.abs().max(min.abs()) as f32;
        for (mean, new) in
            [(&mut self.share, share), (&mut self.paid, sum(0.0)), (&mut self.cut, sum(reach))]
        {
            *mean += (new - *mean) / MEMORY as f32;
        }
        self.updates += 1;
        // A new network spreads its mass evenly, which puts one atom's worth over the edge.
        let is_piling = self.share > 0.1 + 1.0 / count as f32;
        // The normalizer makes room for any reward that comes again.
        let is_cutting = !is_normalized && self.updates > MEMORY && self.cut > 0.1 * self.paid;
        if (is_piling || is_cutting) && !std::mem::replace(&mut self.has_warned, true) {
            let units = if is_normalized { " normalized rewards" } else { "" };
            log.warnings.push(format!(
                "returns pile up on an edge atom, since they lie outside {min} to {max}{units}; set \
                 v_min and v_max below and above every discounted return"
            ));
        }
    }
}

impl State for Overflow {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.value("overflow", self);
    }
}
