//! `--sweep`: every combination of some settings' values.

use kestrel_rl::host::ValueKind;
use kestrel_rl::{Error, Result, Settings};

use crate::args::Train;

pub(super) const MAX_RUNS: usize = 10_000;
/// File systems allow 255 bytes.
const LONGEST_NAME: usize = 200;

pub(super) struct Point {
    /// That of its folder. It is empty without a sweep.
    pub(super) name: String,
    pub(super) settings: Settings,
}

pub(super) fn too_many() -> Error {
    Error::Invalid(format!("--seeds and --sweep make more than {MAX_RUNS} runs; name fewer"))
}

pub(super) fn points(arguments: &Train, base: &Settings) -> Result<Vec<Point>> {
    let flags = [("steps", arguments.steps), ("threads", arguments.threads)];
    let mut fixed: Vec<_> =
        flags.iter().filter_map(|(key, flag)| flag.map(|_| key.to_string())).collect();
    fixed.extend(arguments.device.as_ref().map(|_| "device".into()));
    fixed.extend(arguments.eval_env.as_ref().map(|_| "eval_env".into()));
    for (key, _) in &arguments.layers.set {
        fixed.push(spelled(base, key)?);
    }
    let mut points = vec![Point { name: String::new(), settings: base.clone() }];
    for (key, list) in &arguments.sweep {
        let key = spelled(base, key)?;
        let refuse = |cause: &str| Error::Invalid(format!("--sweep {key}: {cause}"));
        if fixed.contains(&key) {
            return Err(refuse("another flag sets it too; keep one"));
        }
        let values = values(base, &key, list).map_err(|error| refuse(&error.to_string()))?;
        if points.len() * values.len() > MAX_RUNS {
            return Err(too_many());
        }
        let mut wider = Vec::new();
        for point in &points {
            for value in &values {
                let mut settings = point.settings.clone();
                settings.set(&key, *value)?;
                let name = format!("{},{}={}", point.name, plain(&key), plain(value));
                wider.push(Point { name: name.trim_start_matches(',').into(), settings });
            }
        }
        points = wider;
        fixed.push(key);
    }
    Ok(with_distinct_names(points))
}

/// A key as the settings spell it.
pub(crate) fn spelled(base: &Settings, key: &str) -> Result<String> {
    let (name, within) = key.split_at(key.find('.').unwrap_or(key.len()));
    Ok(base.setting(name)?.name.clone() + within)
}

/// The values of a `list`, each of which the setting takes and no two of which are the same.
fn values<'a>(base: &Settings, key: &str, list: &'a str) -> Result<Vec<&'a str>> {
    let refuse = |cause: String| Err(Error::Invalid(cause));
    let (values, mut seen) = (split(list), Vec::new());
    let kind = base.setting(key).map(|setting| &setting.kind);
    for &value in &values {
        if key == "seed" {
            return refuse("use --seeds".into());
        } else if key == "threads" {
            return refuse(
                "the runs share the cores, and threads change no result; use --threads".into(),
            );
        } else if value.is_empty() {
            return refuse("a value is empty; write KEY=A,B".into());
        }
        let chosen = base.clone().set(key, value)?.chosen();
        let is_list = chosen.get(key).is_some_and(|own| own.is_array());
        if matches!(kind, Ok(ValueKind::List(_))) && is_list && !value.starts_with('[') {
            return refuse(format!("put each list in brackets, as in \"{key}=[64],[64,64]\""));
        } else if seen.contains(&chosen) {
            return refuse(format!("it names {value} twice"));
        }
        seen.push(chosen);
    }
    Ok(values)
}

/// Splits at the commas that no brackets or quotes enclose.
fn split(list: &str) -> Vec<&str> {
    let (mut depth, mut quote) = (0, None);
    let parts = list.split(|c| {
        if quote.take_if(|open| *open == c).is_none() && matches!(c, '"' | '\'') {
            quote.get_or_insert(c);
        }
        let is_quoted = quote.is_some();
        if !is_quoted {
            depth += i32::from("[{(".contains(c)) - i32::from("]})".contains(c));
        }
        c == ',' && depth == 0 && !is_quoted
    });
    parts.map(str::trim).collect()
}

/// Text that every file system and shell takes, such as `64x64` for `[64, 64]`.
fn plain(text: &str) -> String {
    let kept = text.chars().filter(|&c| !"[]\"' ".contains(c));
    let safe = |c: char| match c {
        ',' => 'x',
        _ if c.is_alphanumeric() || "._-+".contains(c) => c,
        _ => '_',
    };
    kept.map(safe).collect()
}

/// Some file systems ignore case.
fn with_distinct_names(mut points: Vec<Point>) -> Vec<Point> {
    let mut taken = std::collections::HashSet::new();
    for (number, Point { name, .. }) in (1..).zip(&mut points) {
        while name.len() > LONGEST_NAME {
            name.pop();
        }
        while !taken.insert(name.to_lowercase()) {
            *name += &format!("-{number}");
        }
    }
    points
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_within_brackets_and_quotes_part_nothing() {
        let parts = split(r#"[64, 64] ,[],{a=[1,2],b=3},"x,]",'",',1e-3"#);
        assert_eq!(parts, ["[64, 64]", "[]", "{a=[1,2],b=3}", r#""x,]""#, r#"'",'"#, "1e-3"]);
    }

    #[test]
    fn a_name_stays_within_its_folder_and_apart_from_the_others() {
        assert_eq!([plain("[64, 64]"), plain("../a\\b")], ["64x64", ".._a_b"]);
        let point = |name: &str| Point { name: name.into(), settings: Settings::of_run() };
        let long = "é".repeat(200);
        let points = with_distinct_names(["a=x", "a=X", &long, &long].map(point).into());
        assert_eq!(points[1].name, "a=X-2");
        assert!(points[2].name != points[3].name && points[3].name.len() < 255);
    }
}
