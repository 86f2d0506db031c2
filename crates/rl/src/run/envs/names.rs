//! When two names mean one environment.

use crate::settings::same_name;

/// The id without its prefix or module, and its version if it has one.
fn id_and_version(name: &str) -> (&str, Option<u32>) {
    let id = name.rsplit_once(':').map_or(name, |(_, id)| id);
    let versioned = id.rsplit_once("-v").and_then(|(base, end)| Some((base, end.parse().ok()?)));
    versioned.map_or((id, None), |(base, version)| (base, Some(version)))
}

/// `Tank-v0` is also `tank:Tank-v0`, `gym:Tank-v0` and `Tank`. No name at all matches only itself.
pub(crate) fn is_same_env(a: Option<&str>, b: Option<&str>) -> bool {
    let (Some((a, first)), Some((b, second))) = (a.map(id_and_version), b.map(id_and_version))
    else {
        return a == b;
    };
    same_name(a, b) && first.zip(second).is_none_or(|(first, second)| first == second)
}

#[cfg(test)]
mod tests {
    use super::is_same_env;

    #[test]
    fn only_the_id_and_its_version_tell_environments_apart() {
        let is_tank = |name| is_same_env(name, Some("plant.tank:Tank-v0"));
        for name in ["Tank-v0", "tank:Tank-v0", "gym:tank-v0", "gym:tank:Tank-v0", "Tank"] {
            assert!(is_tank(Some(name)), "{name}");
        }
        for name in [Some("Tank-v1"), Some("plant.tank:Oven-v0"), Some("other/Tank-v0"), None] {
            assert!(!is_tank(name), "{name:?}");
        }
    }
}
