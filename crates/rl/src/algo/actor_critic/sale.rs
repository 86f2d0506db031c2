//! Learning TD7's state-action embeddings (SALE; Fujimoto et al., 2023, arXiv:2306.02451).
//!
//! L = mean (z_sa - z_s')^2, which is 0 on termination, since a log need not have that s'
//!
//! No other loss trains them. The actor and the critics take those of a Polyak average of the networks, where the
//! paper has a copy that is replaced at intervals. That average gives the target z_s' too, which saves a pass.

use kestrel_nn::{NonFinite, Optimizer, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::OffPolicy;
use crate::algo::{Clock, Log, Optimization, Unused, unused_if};
use crate::data::Batch;
use crate::model::{Activation, EmbeddingShape, Embeddings, Network, polyak_update};
use crate::state::{State, Visitor};

/// The share of `learning_rate` that they take, unless they have a rate of their own.
const RATE_SHARE: f64 = 0.3;

/// The settings of embeddings that learn the task's dynamics.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Sale {
    /// The size of TD7's learned state and state-action embeddings (SALE), which the actor and the critics take
    /// beside the observation. 0 is none.
    #[schemars(range(max = 4096), extend("fixed" = "by the weights"))]
    pub sale_dim: usize,
    /// The widths of the hidden layers of each embedding's network.
    #[schemars(inner(range(min = 1)), extend("fixed" = "by the weights"))]
    pub sale_arch: Vec<usize>,
    /// The embeddings' learning rate. Auto is 0.3 times `learning_rate`.
    #[schemars(range(min = 0, max = 1), extend("null" = "auto"))]
    pub sale_learning_rate: Option<f64>,
}

impl Default for Sale {
    fn default() -> Self {
        Self { sale_dim: 0, sale_arch: vec![128], sale_learning_rate: None }
    }
}

impl Sale {
    pub(super) fn shape(&self) -> Option<EmbeddingShape> {
        let network = Network::new(&self.sale_arch, Activation::Elu);
        (self.sale_dim > 0).then_some(EmbeddingShape { network, size: self.sale_dim })
    }

    pub(super) fn takes_learning_rate(&self) -> bool {
        self.sale_dim > 0 && self.sale_learning_rate.is_none()
    }

    pub(super) fn check(&self) -> Result<(), String> {
        match self.sale_dim {
            1 => {
                Err("sale_dim is 1, which leaves only a sign; try 64, or 0 for no embeddings"
                    .into())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn unused(&self) -> Unused {
        unused_if(
            self.sale_dim == 0,
            &["sale_arch", "sale_learning_rate"],
            "there are embeddings only if sale_dim is above 0",
        )
    }
}

pub(super) struct SaleLearner {
    online: Embeddings,
    /// The policy's.
    average: Embeddings,
    optimizer: Optimizer,
}

impl SaleLearner {
    pub(super) fn new(average: &Embeddings, optimization: &Optimization) -> Self {
        let online = average.duplicate();
        Self {
            optimizer: optimization.optimizer(online.blocks()),
            online,
            average: average.clone(),
        }
    }

    /// One step on L.
    pub(super) fn update<'t>(
        &mut self,
        (sale, OffPolicy { optimization, .. }): (&Sale, &OffPolicy),
        batch: Batch,
        [features, action, next_actor_inputs]: [Var<'t>; 3],
        clock: &Clock,
        log: &mut Log,
    ) -> Result<(), NonFinite> {
        let Self { online, optimizer, .. } = self;
        let predicted = online.of_state_action(online.of_state(features), action);
        let error = predicted - online.state_in(next_actor_inputs);
        let discount = batch.discount(error.tape());
        let goes_on =
            error.tape().constant_from([discount], discount.shape(), |[discount], out| {
                out.iter_mut().zip(discount).for_each(|(out, &own)| *out = f32::from(own > 0.0));
            });
        let loss = batch.weighted_mean(goes_on * error.square().sum_cols()) / sale.sale_dim as f32;
        let start = sale.sale_learning_rate.unwrap_or(RATE_SHARE * optimization.learning_rate);
        let rate = optimization.rate(Some(start), clock);
        let stepped = optimizer.minimize(loss, rate, optimization.clip());
        log.stepped("train/sale_", stepped.map_err(NonFinite::of("embeddings' "))?);
        log.add("train/sale_learning_rate", rate);
        Ok(())
    }

    pub(super) fn update_average(&self, tau: f32) {
        polyak_update(self.average.blocks(), self.online.blocks(), tau);
    }

    /// Goes on from the policy's weights, which have been replaced.
    pub(super) fn restart(&self) {
        polyak_update(self.online.blocks(), self.average.blocks(), 1.0);
    }
}

impl State for SaleLearner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("online", &mut self.online);
        visitor.part("optimizer", &mut self.optimizer);
    }
}
