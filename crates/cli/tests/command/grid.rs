//! Several runs at once.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::common::{json, kestrel, policy, stderr};
use tempfile::tempdir;

#[test]
fn each_run_of_a_grid_equals_the_same_run_alone() {
    let (dir, line) = (tempdir().unwrap(), "train ppo CartPole-v1 --steps 2k");
    let sweeps = "--sweep Learning-Rate=1e-3,3e-4 --sweep net_arch=[8],[8,4]";
    let runs = json(&dir, &format!("{line} --seeds 1,7 {sweeps} --out all"));
    assert_eq!(runs.iter().map(|run| &run["seed"]).collect::<Vec<_>>(), [1, 7, 1, 7, 1, 7, 1, 7]);
    let policies: Vec<_> =
        runs.iter().map(|run| policy(&dir, run["run_dir"].as_str().unwrap())).collect();
    assert!((0..8).all(|i| !policies[..i].contains(&policies[i])));

    let alone = "--seed 7 --set learning_rate=3e-4 --set net_arch=8,4 --out one";
    kestrel(&dir, &format!("{line} {alone}")).success();
    assert!(policy(&dir, "all/learning_rate=3e-4,net_arch=8x4/seed-7") == policy(&dir, "one"));
    assert!(policies[7] == policy(&dir, "one"));
}

#[test]
fn more_seeds_join_a_folder_but_none_is_overwritten() {
    let (dir, line) = (tempdir().unwrap(), "train ppo CartPole-v1 --steps 1k --out all --seeds");
    kestrel(&dir, &format!("{line} 1-2")).success();
    assert!(stderr(&kestrel(&dir, &format!("{line} 2-3")).code(2)).contains("kestrel resume all"));
    assert!(!dir.path().join("all/seed-3").exists());
    kestrel(&dir, &format!("{line} 10")).success();
    let runs = json(&dir, "resume all");
    assert_eq!(runs.iter().map(|run| &run["seed"]).collect::<Vec<_>>(), [1, 2, 10]);
}

#[test]
fn a_run_that_fails_stops_no_other() {
    let dir = tempdir().unwrap();
    let line =
        "train a2c CartPole-v1 --steps 2k --sweep vf_coef=1e38,1 --seeds 1-2 --out all --json";
    let done = kestrel(&dir, line).code(1);
    assert_eq!(done.get_output().stdout.iter().filter(|&&byte| byte == b'\n').count(), 2);
    for said in
        ["2 of 4 runs done, 2 failed", "failed: vf_coef=1e38", "seed-2: error: training diverged"]
    {
        assert!(stderr(&done).contains(said), "{}", stderr(&done));
    }
}

#[test]
fn a_killed_grid_goes_on_from_elsewhere_as_if_it_had_never_stopped() {
    let (dir, elsewhere) = (tempdir().unwrap(), tempdir().unwrap());
    fs::write(dir.path().join("own.toml"), "net_arch = [8]\nschedule_steps = \"auto\"\n").unwrap();
    let line =
        "train dqn CartPole-v1 --preset none --config own.toml --steps 30k --seeds 1-3 --threads 1";
    kestrel(&dir, &format!("{line} --out whole")).success();

    let mut command = Command::new(env!("CARGO_BIN_EXE_kestrel"));
    command.current_dir(&dir).args(line.split(' ')).args(["--out", "cut"]).stderr(Stdio::null());
    let (mut parent, first) = (command.spawn().unwrap(), dir.path().join("cut/seed-1"));
    while fs::read(first.join("metrics.jsonl")).unwrap_or_default().is_empty() {
        std::thread::sleep(Duration::from_millis(1));
    }
    parent.kill().and_then(|()| parent.wait()).unwrap();
    // The run that it leaves behind stops by itself, and lets go of its directory.
    fs::File::open(first.join(".lock")).unwrap().lock().unwrap();
    assert!(dir.path().join("cut/seed-3/plan.json").exists());

    fs::rename(dir.path().join("cut"), elsewhere.path().join("moved")).unwrap();
    assert_eq!(json(&elsewhere, "resume moved").len(), 3);
    for seed in ["seed-1", "seed-2", "seed-3"] {
        assert!(
            policy(&elsewhere, &format!("moved/{seed}")) == policy(&dir, &format!("whole/{seed}"))
        );
        assert!(!elsewhere.path().join("moved").join(seed).join("plan.json").exists());
    }
}

#[test]
fn a_stored_plan_starts_and_is_made_longer_as_the_runs_beside_it_are() {
    let (dir, stored) = (tempdir().unwrap(), include_str!("../stored/1/planned/plan.json"));
    let settings = "--seed 3 --steps 1k --set net_arch=8 --set max_grad_norm=none \
                    --set n_envs=8 --set n_steps=256";
    kestrel(&dir, &format!("train ppo CartPole-v1 {settings} --out all/begun")).success();
    for (name, plan) in [
        ("planned", stored),
        ("newer", &stored.replace("n\": 1,", "n\": 3,")),
        ("cut", &stored[..50]),
    ] {
        fs::create_dir(dir.path().join("all").join(name)).unwrap();
        fs::write(dir.path().join("all").join(name).join("plan.json"), plan).unwrap();
    }
    assert!(stderr(&kestrel(&dir, "resume all --steps 500").code(2)).contains("begun: --steps"));
    assert!(!dir.path().join("all/planned/config.toml").exists());

    let done = kestrel(&dir, "resume all --steps 2k").code(1);
    assert!(
        ["its format is newer", "cut/plan.json: EOF"]
            .iter()
            .all(|said| stderr(&done).contains(said))
    );
    let weights = |run: &str| kestrel_rl::Policy::load(dir.path().join(run)).unwrap().parameters();
    assert!(weights("all/planned") == weights("all/begun"));
}

#[test]
fn a_change_that_a_folder_cannot_take_starts_none_of_its_runs() {
    let dir = tempdir().unwrap();
    kestrel(&dir, "train ppo CartPole-v1 --steps 1k --seeds 1-2 --out all").success();
    for (change, cause) in [("net_arch=8", "net_arch"), ("threads=1", "give --threads")] {
        let done = kestrel(&dir, &format!("resume all --steps 2k --set {change}")).code(2);
        assert!(stderr(&done).contains(cause), "{}", stderr(&done));
    }
    assert!(json(&dir, "resume all").iter().all(|run| run["steps"] == 1000));
}
