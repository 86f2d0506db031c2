//! `--device`, in a build with the feature `gpu` and in one without.

mod common;

use common::stderr;
use tempfile::tempdir;

const TRAIN: &str = "train dqn CatchPixels-v0 --device gpu --steps 60 --out run --preset none \
                     --set learning_starts=40 --set batch_size=4 --set eval_episodes=1";

#[test]
fn without_a_gpu_nothing_trains() {
    let dir = tempdir().unwrap();
    for grid in [&[][..], &["--seeds=1-2"]] {
        let mut command = assert_cmd::cargo::cargo_bin_cmd!("kestrel");
        command.current_dir(&dir).args(TRAIN.split(' ')).args(grid);
        let drivers = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].map(|name| (name, "no-such-file"));
        let refused = command.envs(drivers).assert().code(2);
        let cause = if cfg!(feature = "gpu") { "no GPU was found" } else { "--features gpu" };
        assert!(stderr(&refused).contains(cause) && stderr(&refused).contains("device to cpu"));
        assert!(!dir.path().join("run").exists());
    }
}

#[cfg(feature = "gpu")]
#[test]
fn a_run_names_its_adapter_and_keeps_its_device_until_told() {
    use common::kestrel;

    let dir = tempdir().unwrap();
    let first = kestrel(&dir, TRAIN);
    if stderr(&first).contains("no GPU was found") && std::env::var_os("CI").is_none() {
        return eprintln!("skipped: {}", stderr(&first));
    }
    let first = first.success();
    assert_eq!(stderr(&first).contains("llvmpipe"), stderr(&first).contains("in software"));
    for (flags, is_on_gpu) in [("70", true), ("80 --device cpu", false), ("90", false)] {
        let resumed = kestrel(&dir, &format!("resume run --steps {flags}")).success();
        assert_eq!(stderr(&resumed).contains(" through "), is_on_gpu, "{}", stderr(&resumed));
    }
    kestrel(&dir, "eval run --episodes 1").success();
}
