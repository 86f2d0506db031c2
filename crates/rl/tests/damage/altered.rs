//! Files that were altered and given a new checksum, so that the readers' other checks are reached.

use kestrel_rl::{Agent, Error, Policy, Rng};
use serde_json::{Value, json};

use crate::common::stored_runs;
use crate::readers::{self, opened, sealed};

fn description(header: &[u8]) -> (Value, Value) {
    let header: Value = serde_json::from_slice(header).unwrap();
    let own = serde_json::from_str(header["__metadata__"]["kestrel"].as_str().unwrap()).unwrap();
    (header, own)
}

/// The file after a `change` to Kestrel's part of its description, or to its tensors' bytes.
fn altered(file: &[u8], change: impl FnOnce(&mut Value, &Value, &mut [u8])) -> Vec<u8> {
    let (header, data) = opened(file);
    let ((mut header, mut own), mut data) = (description(header), data.to_vec());
    change(&mut own, &header, &mut data);
    header["__metadata__"]["kestrel"] = own.to_string().into();
    sealed(header.to_string().as_bytes(), &data)
}

/// Replaces, drops or doubles one part of `value`, most often a deep one.
fn spoil(value: &mut Value, rng: &mut Rng) {
    let odd = json!([
        0,
        1,
        2,
        3,
        7,
        1000,
        65536,
        4e9,
        4_000_000_000_u64,
        1_u64 << 52,
        -1,
        0.5,
        1e300,
        null,
        true,
        false,
        "",
        [],
        {}
    ]);
    match value {
        Value::Array(items) if !items.is_empty() => match (rng.below(6), rng.below(items.len())) {
            (0, at) => drop(items.remove(at)),
            (1, at) => items.push(items[at].clone()),
            (_, at) => spoil(&mut items[at], rng),
        },
        Value::Object(parts) if !parts.is_empty() => {
            let key = parts.keys().nth(rng.below(parts.len())).unwrap().clone();
            if rng.below(20) == 0 { drop(parts.remove(&key)) } else { spoil(&mut parts[&key], rng) }
        }
        Value::Bool(on) => *on = !*on,
        _ => *value = odd[rng.below(odd.as_array().unwrap().len())].clone(),
    }
}

fn spoil_tensor(header: &Value, data: &mut [u8], rng: &mut Rng) {
    let tensors: Vec<_> = header.as_object().unwrap().values().collect();
    let offsets = &tensors[rng.below(tensors.len())]["data_offsets"];
    let [start, end] =
        [0, 1].map(|side| (offsets[side].as_u64().unwrap_or(0) as usize).min(data.len()));
    if let Some(words) = Some(data[start..end].as_chunks_mut().0).filter(|words| !words.is_empty())
    {
        let odd =
            [0, 1, 5, 1 << 20, u32::MAX, 9_f32.to_bits(), (-1_f32).to_bits(), f32::MAX.to_bits()];
        words[rng.below(words.len())] = odd[rng.below(odd.len())].to_le_bytes();
    }
}

#[test]
fn no_change_makes_a_reader_or_the_next_steps_panic() {
    let (path, mut rng, mut refused) =
        (tempfile::NamedTempFile::new().unwrap(), Rng::new(0), [0; 2]);
    let cases = 200;
    for run in stored_runs() {
        let readers: [fn(&_) -> _; 2] = [readers::policy, readers::checkpoint];
        for (name, read) in ["policy", "checkpoint"].into_iter().zip(readers) {
            let file = std::fs::read(run.join(name).with_extension("safetensors")).unwrap();
            for case in 0..cases {
                let bytes = altered(&file, |own, header, data| match case % 4 {
                    0 => spoil_tensor(header, data, &mut rng),
                    1 => spoil(&mut own["values"]["policy"], &mut rng),
                    _ => spoil(&mut own["values"], &mut rng),
                });
                std::fs::write(&path, bytes).unwrap();
                let result = read(path.path());
                refused[usize::from(result.is_err())] += 1;
                assert!(
                    matches!(result, Ok(()) | Err(Error::Unreadable { .. } | Error::Invalid(_))),
                    "{run:?} {name} {case}: {result:?}"
                );
            }
        }
    }
    assert!(refused.iter().all(|&count| count > cases), "{refused:?}");
}

#[test]
fn each_kind_of_wrong_file_has_its_own_cause() {
    let runs = stored_runs().filter(|run| run.ends_with("sac"));
    let files: Vec<_> =
        runs.map(|run| std::fs::read(run.join("checkpoint.safetensors")).unwrap()).collect();
    let (oldest, file) = (&files[0], files[files.len() - 1].clone());
    let with = |pointer: &str, value: Value| {
        altered(&file, |own, _, _| *own.pointer_mut(pointer).unwrap() = value)
    };
    let nan = altered(&file, |_, header, data| {
        let at = header["actor.0.weight"]["data_offsets"][0].as_u64().unwrap() as usize;
        data[at..at + 4].copy_from_slice(&f32::NAN.to_le_bytes());
    });
    const CRITIC: &str = "/values/policy/architecture/networks/critic";
    let (path, wide) = (tempfile::NamedTempFile::new().unwrap(), json!([9000, 9000]));
    for (bytes, cause, spoils_policy) in [
        (vec![], "not a Kestrel", true),
        (b"PK\x03\x04 an archive of another library".to_vec(), "not a Kestrel", true),
        (
            sealed(br#"{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}"#, &[]),
            "not a Kestrel",
            true,
        ),
        (file[..100].to_vec(), "cut short", true),
        ([&file[..], &[0]].concat(), "too long", true),
        (with("/format_version", 4.into()), "its format is newer", true),
        (nan, "actor.0.weight: it is not finite", true),
        (
            altered(oldest, |own, _, _| {
                own["values"]["policy"]["architecture"]["network"]["net_arch"] = wide.clone()
            }),
            "do not fit",
            true,
        ),
        (with(&format!("{CRITIC}/net_arch"), wide.clone()), "do not fit", true),
        (with(&format!("{CRITIC}/residual_blocks"), u64::MAX.into()), "do not fit", true),
        (with(&format!("{CRITIC}/dropout"), 1.into()), "do not fit", true),
        (with("/values/policy/architecture/networks/n_critics", 0.into()), "do not fit", true),
        (with("/values/settings/net_arch", wide), "do not fit", false),
        (with("/values/settings/activation", "tanh".into()), "do not fit", false),
    ] {
        std::fs::write(&path, bytes).unwrap();
        let of_policy = spoils_policy.then(|| Policy::load(&path).map(drop));
        for result in of_policy.into_iter().chain([Agent::load(&path).map(drop)]) {
            let said = result.unwrap_err().to_string();
            assert!(
                said.starts_with(path.path().to_str().unwrap()) && said.contains(cause),
                "{cause}: {said}"
            );
        }
    }
}

#[test]
fn any_settings_and_any_event_file_are_read_or_refused() {
    let (dir, mut rng) = (tempfile::tempdir().unwrap(), Rng::new(0));
    let run = stored_runs().find(|run| run.ends_with("sac")).unwrap();
    let pieces = [
        "=", "\n", "[", "]", "'", "\"", "#", ",", "True", "é", "1e999", "\u{feff}", ".", "{", "\r",
        "0",
    ];
    let config = std::fs::read_to_string(run.join("config.toml")).unwrap();
    let config: String = config
        .split_inclusive('\n')
        .filter(|line| line.contains(" = ") && !line.starts_with('#'))
        .collect();
    for case in 0..500 {
        let (mut text, path) = (config.clone().into_bytes(), dir.path().join("own.toml"));
        for _ in 0..=case % 3 {
            let at = rng.below(text.len() - 2);
            text.splice(at..at + rng.below(3), pieces[rng.below(pieces.len())].bytes());
        }
        std::fs::write(&path, text).unwrap();
        assert!(matches!(readers::config(&path), Ok(()) | Err(Error::Unreadable { .. })));
    }
    for _ in 0..30 {
        let copy = crate::common::copied(&run);
        for file in std::fs::read_dir(&copy).unwrap().map(|entry| entry.unwrap().path()) {
            let mut bytes = std::fs::read(&file).unwrap();
            let at = rng.below(bytes.len());
            bytes.splice(at..(at + rng.below(40)).min(bytes.len()), [255; 9]);
            if !file.ends_with("checkpoint.safetensors") {
                std::fs::write(file, bytes).unwrap();
            }
        }
        readers::run(copy.path()).unwrap();
        let [ours, theirs] =
            [copy.path(), &run].map(|dir| std::fs::read(dir.join("metrics.jsonl")).unwrap());
        assert!(ours == theirs);
    }
}
