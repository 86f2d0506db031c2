//! Videos of the built-in tasks.

use std::collections::HashSet;
use std::path::Path;

use crate::common::{json, kestrel, stderr};
use tempfile::tempdir;

/// Each frame as a viewer puts it together, and the hundredths of a second that all last.
fn watch(path: &Path) -> (Vec<Vec<[u8; 4]>>, u64) {
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let mut video = options.read_info(std::fs::File::open(path).unwrap()).unwrap();
    let width = usize::from(video.width());
    let (mut screen, mut frames, mut length) =
        (vec![[0; 4]; width * usize::from(video.height())], vec![], 0);
    while let Some(frame) = video.read_next_frame().unwrap() {
        for (row, line) in frame.buffer.as_chunks().0.chunks(frame.width.into()).enumerate() {
            let start = (row + usize::from(frame.top)) * width + usize::from(frame.left);
            screen[start..][..line.len()].copy_from_slice(line);
        }
        assert!(frame.delay >= 2);
        length += u64::from(frame.delay);
        frames.push(screen.clone());
    }
    (frames, length)
}

#[test]
fn every_built_in_task_draws_itself_as_it_goes() {
    let dir = tempdir().unwrap();
    for task in json(&dir, "list envs") {
        let [env, algo] = [&task["name"], &task["algos"][0]].map(|text| text.as_str().unwrap());
        kestrel(&dir, &format!("train {algo} {env} --steps 8 --set eval_episodes=1 --out {env}"))
            .success();
        kestrel(&dir, &format!("play {env} --out {env}.gif --episodes 3 --max-steps 9")).success();
        let (frames, _) = watch(&dir.path().join(format!("{env}.gif")));
        assert!(frames.len() > 1 && frames[0] != frames[1], "{env}");
        assert!(frames[0].iter().collect::<HashSet<_>>().len() > 2, "{env}");
    }
}

#[test]
fn a_video_shows_the_episodes_of_eval_at_the_rate_asked_for() {
    let dir = tempdir().unwrap();
    kestrel(&dir, "train ppo CartPole-v1 --steps 500 --out run").success();
    let steps =
        2.0 * json(&dir, "eval run --episodes 2 --seed 5")[0]["length_mean"].as_f64().unwrap();
    for rate in [20.0, 400.0] {
        let done =
            kestrel(&dir, &format!("play run --out a/b.gif --episodes 2 --seed 5 --fps {rate}"));
        assert!(
            String::from_utf8_lossy(&done.get_output().stdout).contains(&format!(" {steps} steps"))
        );
        let expected = 100.0 * ((steps + 2.0) / rate + 2.0 * 0.6);
        assert!((watch(&dir.path().join("a/b.gif")).1 as f64 - expected).abs() <= 2.0);
    }
    assert!(
        stderr(&kestrel(&dir, "play run --out c.gif --env Acrobot-v1").code(2)).contains("space")
    );
    assert!(!dir.path().join("c.gif").exists());
}
