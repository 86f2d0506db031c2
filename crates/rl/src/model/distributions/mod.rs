//! Distributions over actions, and noise for exploring.

mod action;
mod gumbel;
mod noise;
pub(crate) mod pink;
mod softmax;

pub use action::{Distribution, masked};
pub(crate) use action::{FORBIDDEN, entropy, one_hot};
pub(super) use action::{LN_SQRT_TAU, choose, choose_each, masked_from, normal_like};
pub(super) use gumbel::straight_through;
pub(super) use noise::exploring_noise;
pub(crate) use noise::{ExplorationMode, Noise};
pub use softmax::SoftValue;
pub(crate) use softmax::{MIN_ENT_COEF, log_ent_coef, max_entropy, soft_policy};
