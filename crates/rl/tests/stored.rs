//! Runs that earlier releases stored. None in `stored` is ever changed or removed: a new format version
//! adds a directory beside them, with `scripts/store_runs`.

mod common;

use common::{copied, stored_runs};
use kestrel_rl::{Agent, Policy, Settings};
use serde_json::Value;

#[test]
fn each_opens_whole_scores_as_it_did_and_goes_on() {
    for run in stored_runs() {
        let metrics = std::fs::read_to_string(run.join("metrics.jsonl")).unwrap();
        let rows: Vec<Value> =
            metrics.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let scores = rows.iter().filter_map(|row| row["eval/return_mean"].as_f64());
        let (last, best) = (scores.clone().next_back().unwrap(), scores.fold(f64::MIN, f64::max));
        for (file, score) in [("policy", last), ("checkpoint", last), ("best", best)] {
            let mut policy = Policy::load(run.join(file).with_extension("safetensors")).unwrap();
            let env = policy.env_name().unwrap().to_owned();
            let now = policy.evaluate(env.as_str(), 10, None).unwrap().mean();
            assert!((now - score).abs() < 1e-3, "{run:?}: {file} scores {now}, not {score}");
        }

        let dir = copied(&run);
        let mut agent = Agent::load(&dir).unwrap();
        let mut settings = Settings::new(agent.settings().algorithm()).unwrap();
        settings.read(run.join("config.toml")).unwrap();
        assert!(
            settings
                .described()
                .iter()
                .all(|s| settings.get(&s.name) == agent.settings().get(&s.name))
        );
        assert_eq!(serde_json::json!(agent.history()), Value::from(rows));
        assert!(agent.parameters() == Policy::load(&run).unwrap().parameters());

        let (updates, before) = (agent.updates(), agent.parameters());
        agent.record_to(&dir).unwrap();
        agent.learn(100).unwrap();
        assert!(agent.updates() > updates && agent.parameters() != before, "{run:?}");
        assert_eq!(agent.take_warnings(), [""; 0], "{run:?}");
        assert!(
            std::fs::read_to_string(dir.path().join("metrics.jsonl"))
                .unwrap()
                .starts_with(&metrics)
        );
    }
}
