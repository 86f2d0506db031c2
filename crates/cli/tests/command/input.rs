//! Settings as people type them, and those that ask for too much.

use std::fs;

use assert_cmd::cargo::cargo_bin_cmd;
use tempfile::tempdir;

const CLEAN: &str = "steps = 2000\nlearning_rate = 0.001\nnet_arch = [8, 4]\nnormalize_obs = false\n\
                     activation = \"relu\"\nn_steps = 100\n";

#[test]
fn every_way_of_writing_a_run_gives_the_same_policy() {
    let dir = tempdir().unwrap();
    let train = |(case, (line, file)): (usize, (&str, Vec<u8>))| {
        let [config, out] = ["réglages é.toml", "mes essais ü"]
            .map(|name| dir.path().join(format!("{case} {name}")));
        fs::write(&config, file).unwrap();
        let mut command = cargo_bin_cmd!("kestrel");
        command
            .args(line.split(' '))
            .arg("--config")
            .arg(config)
            .arg("--out")
            .arg(&out)
            .assert()
            .success();
        cargo_bin_cmd!("kestrel").arg("resume").arg(&out).assert().success();
        fs::read(out.join("policy.safetensors")).unwrap()
    };
    let wide = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).encode_utf16().flat_map(unit).collect()
    };
    let files = [
        CLEAN.into(),
        format!("\u{feff}{CLEAN}").into(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
        [b"# r\xe9glages\n", CLEAN.as_bytes()].concat(),
        "Steps=2e3\nlearning-rate=1e-3\nnet_arch='8,4'\nnormalize_obs='False'\nactivation='ReLU'\nn_steps=100.0".into(),
        "steps = 2k\nlearning_rate = .001 # low\nnet_arch = 8,4\nnormalize_obs = False\nactivation = relu\nn_steps = 100".into(),
    ];
    let flags = "train PPO cartpole-v1 --steps 2_000.0 --set learning-rate=1e-3 --set net_arch=[8,4] \
                 --set normalize_obs=False --set Activation=RELU --set n_steps=1e2";
    let cases =
        files.into_iter().map(|file| ("train ppo CartPole-v1", file)).chain([(flags, Vec::new())]);
    let policies: Vec<_> = cases.enumerate().map(train).collect();
    assert!(policies.iter().all(|policy| *policy == policies[0]));
}

#[test]
fn what_is_ambiguous_is_refused_with_its_line_and_cause() {
    let dir = tempdir().unwrap();
    for (line, cause) in [
        ("steps = 100.000", "no point or comma between thousands"),
        ("steps = 100,000", "no point or comma between thousands"),
        ("net_arch = 1,024", "no point or comma between thousands"),
        ("gamma = 0,99", "use a number from 0 to 1"),
        ("steps = 1.5", "a whole number"),
        ("normalize_obs = maybe", "true or false"),
        ("Seed = 2", "the same setting"),
        ("seed = 2", "duplicate key"),
        ("gamma: 0.9", "expected `=`"),
        ("env_kwargs.max_episode_steps = 1k", "max_episode_steps = 1k"),
    ] {
        fs::write(
            dir.path().join("own.toml"),
            format!("seed = 1\r\nnormalize_reward = True\r\n{line}\r\n"),
        )
        .unwrap();
        let done = cargo_bin_cmd!("kestrel")
            .current_dir(&dir)
            .args(["config", "ppo", "--config", "own.toml"])
            .assert()
            .code(2);
        let said = String::from_utf8_lossy(&done.get_output().stderr);
        assert!(
            said.contains("own.toml") && said.contains("line 3") && said.contains(cause),
            "{line}: {said}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn what_cannot_fit_within_the_limit_of_the_process_is_refused_with_its_size() {
    let dir = tempdir().unwrap();
    for (line, key) in [
        ("dqn CartPole-v1 --set buffer_size=100M", "buffer_size"),
        ("dqn CartPole-v1 --set net_arch=9000,9000", "net_arch"),
        ("sac Pendulum-v1 --set batch_size=1M", "batch_size"),
        ("ppo CartPole-v1 --set n_steps=100M", "n_steps or n_envs"),
        ("sac PendulumPixels-v0 --set n_envs=65536", "n_envs"),
    ] {
        let script = format!("ulimit -v 2097152; exec \"$0\" train {line}");
        let mut shell = assert_cmd::Command::new("sh");
        let done = shell
            .current_dir(&dir)
            .args(["-c", &script, env!("CARGO_BIN_EXE_kestrel")])
            .assert()
            .code(2);
        let said = String::from_utf8_lossy(&done.get_output().stderr);
        assert!(
            said.contains("need about")
                && said.contains(&format!("2.0 GiB are available; lower {key}")),
            "{said}"
        );
    }
}

#[test]
fn pythons_booleans_are_read_in_a_table_and_text_stays_as_it_is() {
    let dir = tempdir().unwrap();
    fs::write(
        dir.path().join("own.toml"),
        "env_kwargs = {a = True, b = [False], c = \"x, True}\"}",
    )
    .unwrap();
    let done = cargo_bin_cmd!("kestrel")
        .current_dir(&dir)
        .args(["config", "ppo", "--config", "own.toml"])
        .assert()
        .success();
    let said = String::from_utf8_lossy(&done.get_output().stdout);
    assert!(said.contains("env_kwargs = { a = true, b = [false], c = \"x, True}\" }"));
}

#[test]
fn a_value_in_quotes_is_read_as_its_settings_type() {
    let config = |quote: &str| {
        let pairs = "recurrent=lstm normalize_obs=False steps=2k gamma=0.5 net_arch=8,4 log_info=a,b \
                     max_grad_norm=none threads=auto env_kwargs={a=1} env_kwargs.b=word";
        let quoted =
            |pair: &str| format!("--set={}{quote}", pair.replacen('=', &format!("={quote}"), 1));
        let mut command = cargo_bin_cmd!("kestrel");
        let done = command.args(["config", "ppo"]).args(pairs.split(' ').map(quoted)).assert();
        String::from_utf8_lossy(&done.success().get_output().stdout).into_owned()
    };
    assert_eq!([config("\""), config("'")], [config(""), config("")]);
}

#[test]
fn any_number_of_lines_is_mended() {
    let dir = tempdir().unwrap();
    let lines: String = (0..20_000).map(|i| format!("k{i} = [\n  True, # one\n]\n")).collect();
    fs::write(dir.path().join("own.toml"), format!("[env_kwargs]\n{lines}")).unwrap();
    let mut command = cargo_bin_cmd!("kestrel");
    let done = command.current_dir(&dir).args(["config", "ppo", "--config", "own.toml"]).assert();
    let said = String::from_utf8_lossy(&done.success().get_output().stdout).into_owned();
    assert_eq!(said.matches("[true]").count(), 20_000);
}

#[test]
#[cfg(target_os = "linux")]
fn runs_side_by_side_must_fit_together() {
    let dir = tempdir().unwrap();
    let said = |line: &str, status| {
        let script = format!("ulimit -v 2097152; exec \"$0\" {line}");
        let mut shell = assert_cmd::Command::new("sh");
        let done = shell.current_dir(&dir).args(["-c", &script, env!("CARGO_BIN_EXE_kestrel")]);
        String::from_utf8_lossy(&done.assert().code(status).get_output().stderr).into_owned()
    };
    let large = "dqn CartPole-v1 --steps 10 --set buffer_size=25M";
    let grid = format!("train {large} --seeds 1-2 --out all");
    assert!(said(&format!("{grid} --threads 2"), 2).contains("lower --threads to 1"));
    assert!(!dir.path().join("all").exists());
    let has_cores = std::thread::available_parallelism().unwrap().get() > 1;
    assert_eq!(said(&grid, 0).contains("so they go 1 at a time"), has_cores);
    assert!(said("resume all --threads 2", 2).contains("2 runs side by side need about"));

    fs::write(dir.path().join("space.toml"), "buffer_size = [1000, 25e6]").unwrap();
    let search = "tune dqn CartPole-v1 --space space.toml --trials 2 --threads 2";
    assert!(said(search, 2).contains("the 3 seeds of a trial need about"));
    assert!(said(&format!("{search} --seeds 1"), 2).contains("2 trials side by side"));
}
