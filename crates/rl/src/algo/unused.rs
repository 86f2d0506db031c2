//! Settings that would have no effect, and so are refused.

/// Keys that would have no effect, each with the reason.
pub(crate) type Unused = Vec<(&'static str, &'static str)>;

pub(crate) fn unused_if(condition: bool, keys: &[&'static str], reason: &'static str) -> Unused {
    keys.iter().filter(|_| condition).map(|&key| (key, reason)).collect()
}

/// `net_arch`, if the actor and the critics each have widths of their own.
pub(super) fn unused_net_arch(own: [Option<&Vec<usize>>; 2]) -> Unused {
    unused_if(!own.contains(&None), &["net_arch"], "actor_arch and critic_arch are both set")
}
