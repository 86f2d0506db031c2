//! Runs that are stopped, killed or starved of space, and continue in a new process.
#![cfg(unix)]

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use kestrel_rl::host::{Entry, REGISTRY, Turn};
use kestrel_rl::{Agent, Error, Rng, Settings};
use serde_json::Value;
use tempfile::tempdir;

const KESTREL: &str = env!("CARGO_BIN_EXE_kestrel");

fn command(dir: &Path, line: &str) -> Command {
    let mut command = Command::new(KESTREL);
    command
        .current_dir(dir)
        .args(line.split_whitespace())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    command
}

fn said(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

fn succeeds(dir: &Path, line: &str) {
    let output = command(dir, line).output().unwrap();
    assert!(output.status.success(), "{line}: {}", said(&output));
}

fn flags(pairs: &str) -> String {
    pairs.split_whitespace().map(|pair| format!(" --set {pair}")).collect()
}

/// The bytes of its policy, and its metrics without their times.
fn results(run: impl AsRef<Path>) -> (Vec<u8>, Vec<Value>) {
    let metrics = fs::read_to_string(run.as_ref().join("metrics.jsonl")).unwrap();
    let rows = metrics.lines().map(|line| {
        let mut row: Value = serde_json::from_str(line).unwrap();
        row["seconds"].take();
        row
    });
    (fs::read(run.as_ref().join("policy.safetensors")).unwrap(), rows.collect())
}

#[track_caller]
fn assert_same(a: impl AsRef<Path>, b: impl AsRef<Path>) {
    let (ours, theirs) = (results(&a), results(b));
    assert_eq!(ours.1, theirs.1, "{:?}", a.as_ref());
    assert!(ours.0 == theirs.0 && !ours.1.is_empty(), "{:?}", a.as_ref());
}

fn wait_for(child: &mut Child, mut condition: impl FnMut() -> bool) {
    while !condition() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_micros(50));
    }
}

/// A task, and settings with which as much as possible is in motion.
fn busy(entry: &Entry) -> (&'static str, String) {
    let has = |key| Settings::new(entry.name).unwrap().get(key).is_some();
    let env = match () {
        _ if entry.needs_team() => "Navigation-v0",
        _ if entry.needs().contrasts_images => "CatchPixels-v0",
        _ if entry.needs_cost => "PointHazard-v0",
        _ if has("actor_learning_rate") => "Pendulum-v1",
        _ => "CartPole-v1",
    };
    let [_, (_, remembers), (_, is_curious), ..] = entry.combines_with();
    let own = [
        (
            has("buffer_size"),
            "buffer_size=200 learning_starts=50 batch_size=8 n_steps=3 prioritized=true gradient_steps=2",
        ),
        (!has("buffer_size"), "n_steps=9"),
        (has("n_epochs"), "batch_size=8"),
        (has("policy_lag"), "policy_lag=2"),
        (has("ou_theta"), "action_noise=ou"),
        (has("target_entropy") && env == "Pendulum-v1", "action_noise=pink"),
        (["xqc", "crossq"].contains(&entry.name), "sequence_length=2"),
        (entry.needs().contrasts_images, "features_dim=4"),
        (remembers, "recurrent=gru memory_size=4"),
        (is_curious, "curiosity=true curiosity_dim=4"),
    ];
    let own: Vec<_> = own.iter().filter(|(applies, _)| *applies).map(|(_, pairs)| *pairs).collect();
    let all = "steps=600 n_envs=2 net_arch=8 lr_schedule=linear log_every=70 eval_every=160 eval_episodes=2";
    (env, format!("{all} env_kwargs.max_episode_steps=23 {}", own.join(" ")))
}

#[test]
fn every_algorithm_stopped_between_any_two_moves_ends_as_if_it_never_had_been() {
    let (dir, mut rng) = (tempdir().unwrap(), Rng::new(0));
    for entry in REGISTRY.iter().filter(|entry| !entry.is_offline()) {
        let ((env, pairs), name) = (busy(entry), entry.name);
        succeeds(
            dir.path(),
            &format!("train {name} {env} --preset none --out whole-{name}{}", flags(&pairs)),
        );

        let (mut settings, run) = (Settings::new(name).unwrap(), dir.path().join(name));
        for (key, value) in pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
            settings.set(key, value).unwrap();
        }
        let mut agent = Agent::new(settings, env).unwrap();
        // Some stops fall just where a row or an evaluation is due, and amid a round of updates.
        for steps in [rng.below(140) as u64, 140, 160, 161 + rng.below(300) as u64, 480] {
            agent.record_to(&run).unwrap();
            let mut learning = agent.begin(600 - agent.steps()).unwrap();
            (learning.tick, learning.final_evaluation) = (Duration::ZERO, true);
            let mut moves = rng.below(3);
            while agent.steps() < steps || moves > 0 {
                moves -= usize::from(agent.steps() >= steps);
                assert!(matches!(agent.advance(&mut learning, &mut || Ok(())), Ok(Turn::Tick)));
            }
            agent.finish(Err(Error::Interrupted)).unwrap_err();
            agent = Agent::load(&run).unwrap();
        }
        succeeds(dir.path(), &format!("resume {name}"));
        assert_same(run, dir.path().join(format!("whole-{name}")));
    }
}

const LONG: &str = "train rainbow CartPole-v1 --preset none --steps 20k --set net_arch=16 --set batch_size=8 \
                    --set eval_every=1500 --set eval_episodes=1 --set log_every=300";

#[test]
fn a_run_survives_being_killed_at_any_moment_and_in_the_middle_of_a_write() {
    let (dir, mut rng) = (tempdir().unwrap(), Rng::new(0));
    let (dir, line) = (dir.path(), format!("{LONG} --set checkpoint_every=200"));
    succeeds(dir, &format!("{line} --out whole"));
    let run = dir.join("run");
    let checkpoint = run.join("checkpoint.safetensors");
    let drafts = |min_size: u64| -> Vec<_> {
        let entries = fs::read_dir(&run).into_iter().flatten().flatten();
        let large = entries.filter(|entry| entry.metadata().is_ok_and(|own| own.len() >= min_size));
        large
            .map(|entry| entry.path())
            .filter(|path| path.extension() == Some("partial".as_ref()))
            .collect()
    };
    let (mut steps, mut torn) = (0, 0);
    for round in 0..60 {
        let old = drafts(0);
        // The drafts of policies and of settings are smaller.
        let is_saving = || drafts(50_000).iter().any(|draft| !old.contains(draft));
        let line =
            if checkpoint.exists() { "resume run".into() } else { format!("{line} --out run") };
        let mut child = command(dir, &line).spawn().unwrap();
        // On a busy machine, these delays alone would let no child reach a new checkpoint.
        if round % 20 == 9 {
            wait_for(&mut child, || Agent::load(&run).is_ok_and(|saved| saved.steps() > steps));
        }
        std::thread::sleep(Duration::from_micros(rng.below(1000 * round + 1) as u64));
        wait_for(&mut child, || round % 2 == 1 || is_saving());
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(matches!(output.status.code(), None | Some(0)), "{}", said(&output));
        torn += usize::from(is_saving());
        if checkpoint.exists() {
            let before = std::mem::replace(&mut steps, Agent::load(&run).unwrap().steps());
            assert!(steps >= before);
        }
    }
    assert!(torn > 0 && steps > 0, "{torn} writes were cut, by step {steps}");
    succeeds(dir, "resume run");
    assert!(drafts(0).is_empty());
    assert_same(&run, dir.join("whole"));
    assert!(
        fs::read(run.join("best.safetensors")).unwrap()
            == fs::read(dir.join("whole/best.safetensors")).unwrap()
    );
}

#[test]
fn signals_and_a_limit_on_time_only_pause_a_run_which_has_one_process_at_a_time() {
    let dir = tempdir().unwrap();
    let (dir, line) = (
        dir.path(),
        format!("{LONG} --steps 1e9 --set stop_patience=12").replace("--steps 20k", ""),
    );
    succeeds(dir, &format!("{line} --out whole"));
    succeeds(dir, &format!("{line} --out run --set max_seconds=0.001"));
    let written = || fs::metadata(dir.join("run/metrics.jsonl")).unwrap().len();
    for signal in ["INT", "TERM"] {
        let (before, mut child) =
            (written(), command(dir, "resume run --set max_seconds=none").spawn().unwrap());
        wait_for(&mut child, || written() > before + 1000);
        let send = |signal| {
            Command::new("sh")
                .args(["-c", &format!("kill -{signal} {}", child.id())])
                .status()
                .unwrap()
        };
        send("STOP");
        for second in ["resume run", &format!("{line} --out run")] {
            let output = command(dir, second).output().unwrap();
            assert!(
                output.status.code() == Some(2) && said(&output).contains("in use"),
                "{}",
                said(&output)
            );
        }
        send(signal);
        send("CONT");
        let output = child.wait_with_output().unwrap();
        assert!(output.status.code() == Some(130) && said(&output).contains("kestrel resume run"));
    }
    // The rule for stopping holds for a run that is resumed once more, too.
    for _ in 0..2 {
        succeeds(dir, "resume run");
        assert_same(dir.join("run"), dir.join("whole"));
    }
}

/// The disk is a small one of its own where the system allows that, and otherwise a limit on each file.
#[test]
fn a_disk_that_fills_up_costs_only_the_steps_since_the_last_checkpoint() {
    let dir = tempdir().unwrap();
    let (dir, line) = (dir.path(), format!("{LONG} --set checkpoint_every=1000"));
    succeeds(dir, &format!("{line} --out whole"));
    fs::create_dir(dir.join("disk")).unwrap();
    let mount = "mount -t tmpfs -o size=900k none disk";
    let shell = |words: &[&str], script: &str| {
        Command::new(words[0]).current_dir(dir).args(&words[1..]).args([script, KESTREL]).output()
    };
    let private = ["unshare", "-rm", "sh", "-c"];
    let (words, prepare, cause) =
        match shell(&private, mount).is_ok_and(|output| output.status.success()) {
            true => (&private[..], mount, "No space left"),
            false => (&private[2..], "trap '' XFSZ; ulimit -f 600", "too large"),
        };
    let output = shell(
        words,
        &format!(
            "({prepare}; \"$0\" {line} --out disk/run; echo status $? >&2); cp -r disk/run run"
        ),
    )
    .unwrap();
    let said = said(&output);
    assert!(
        said.contains("cannot write") && said.contains(cause) && said.contains("status 1"),
        "{said}"
    );
    assert!((1000..20_000).contains(&Agent::load(dir.join("run")).unwrap().steps()));
    succeeds(dir, "resume run");
    assert_same(dir.join("run"), dir.join("whole"));
}
