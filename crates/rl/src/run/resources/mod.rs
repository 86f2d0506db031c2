//! What the machine has to give: memory, products in bf16, and a GPU.

pub(crate) mod gpu;
pub(crate) mod machine;
pub(crate) mod memory;
pub(crate) mod precision;
