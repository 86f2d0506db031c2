//! How much memory this process may use, and how much it does.

use std::path::Path;
use std::sync::LazyLock;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Result, error::invalid};

/// The minimum of the machine's memory and the limits of a container, a batch job or `ulimit -v`.
pub(crate) static TOTAL: LazyLock<f64> = LazyLock::new(|| {
    let mut system = System::new();
    system.refresh_memory();
    let installed = Some(system.total_memory()).filter(|&bytes| bytes > 0).unwrap_or(1 << 40);
    limits(Path::new("/")).into_iter().fold(installed, u64::min) as f64
});

/// What Linux, with its files under `root`, allows this process. Any control group above it counts too.
fn limits(root: &Path) -> Vec<u64> {
    let read = |path: &Path| std::fs::read_to_string(root.join(path)).unwrap_or_default();
    let mut found: Vec<String> = Vec::new();
    for line in read("proc/self/cgroup".as_ref()).lines() {
        let (mount, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("sys/fs/cgroup", "memory.max", group),
            [_, kinds, group] if kinds.split(',').any(|kind| kind == "memory") => {
                ("sys/fs/cgroup/memory", "memory.limit_in_bytes", group)
            }
            _ => continue,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        found.extend(groups.map(|group| read(&Path::new(mount).join(group).join(file))));
    }
    let own = read("proc/self/limits".as_ref());
    found.extend(
        own.lines().filter_map(|line| line.strip_prefix("Max address space")).map(str::to_owned),
    );
    found.iter().filter_map(|text| text.split_whitespace().next()?.parse().ok()).collect()
}

pub(crate) fn resident() -> f64 {
    let (Ok(pid), mut system) = (sysinfo::get_current_pid(), System::new()) else { return 0.0 };
    let what = ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, what);
    system.process(pid).map_or(0.0, |process| process.memory() as f64)
}

/// Refuses to `need` more bytes than there are, and names the setting to lower.
pub(crate) fn fit(need: f64, key: &str) -> Result<()> {
    if need <= *TOTAL {
        return Ok(());
    }
    Err(invalid!(
        "these settings need about {:.1} GiB of memory, and {:.1} GiB are available; lower {key}",
        gib(need),
        gib(*TOTAL)
    ))
}

pub(crate) fn gib(bytes: f64) -> f64 {
    bytes / f64::from(1 << 30)
}

/// Watches environments being made, since only they know how large they are.
#[derive(Default)]
pub struct Growth {
    /// The memory in use after the first, which also loads what they all share.
    start: f64,
}

impl Growth {
    /// Below this, growth says more about the allocator than about an environment.
    const SIGNIFICANT: f64 = 64e6;

    /// Call it after each of `count`. It refuses as soon as those `made` show that all cannot fit.
    pub fn check(&mut self, made: usize, count: usize) -> Result<()> {
        if made == 1 && count > 2 {
            self.start = resident();
        } else if made > 2 && (made - 1).is_power_of_two() {
            let grown = Some(resident() - self.start).filter(|&grown| grown > Self::SIGNIFICANT);
            let need =
                grown.map(|grown| self.start + grown / (made - 1) as f64 * (count - 1) as f64);
            fit(need.unwrap_or(0.0), "n_envs")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn limits_come_from_every_group_above_the_process_and_from_ulimit() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/gone\n0::/jobs/7/step\n"),
            (
                "proc/self/limits",
                "Max stack size   8   9   bytes\nMax address space  500  unlimited  bytes\n",
            ),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "300\n"),
            ("sys/fs/cgroup/jobs/7/step/memory.max", "max\n"),
            ("sys/fs/cgroup/jobs/7/memory.max", "400\n"),
            ("sys/fs/cgroup/jobs/8/memory.max", "1\n"),
        ] {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        assert_eq!(super::limits(root.path()), [300, 400, 500]);
    }
}
