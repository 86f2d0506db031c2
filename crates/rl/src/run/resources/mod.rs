//! What the machine has to give: memory, and a GPU.

pub(crate) mod gpu;
pub(crate) mod machine;
pub(crate) mod memory;
