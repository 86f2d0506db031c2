//! When two names mean one environment.

use crate::settings::same_name;
use crate::{Result, error::invalid};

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

/// The id or class in a label such as `Wrapper(Tank-v0(target=300))`.
fn innermost(label: &str) -> &str {
    let before_arguments = label.split_once('=').and_then(|(start, _)| start.rsplit_once('('));
    let names = before_arguments.map_or(label, |(names, _)| names).trim_end_matches(')');
    names.rsplit_once('(').map_or(names, |(_, name)| name)
}

/// Refuses an environment that is `made` by name, if it is the `trained` one with other arguments or wrappers.
pub(crate) fn check_same_variant(trained: &str, made: &str) -> Result<()> {
    if trained == made || innermost(trained) != innermost(made) {
        return Ok(());
    }
    Err(invalid!(
        "it was trained on {trained}, but the name gives {made}; pass that environment or its function \
         again in Python, or set env_kwargs and wrappers to make it. To go on with what the name gives, set env_kwargs={{}}"
    ))
}

#[cfg(test)]
mod tests {
    use super::{innermost, is_same_env};

    #[test]
    fn a_label_is_of_what_its_wrappers_and_arguments_surround() {
        for label in ["Tank-v0", "A(B(Tank-v0))", "Tank-v0(a=(1, 2))", "A(Tank-v0(a='(', b=2))"] {
            assert_eq!(innermost(label), "Tank-v0", "{label}");
        }
    }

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
