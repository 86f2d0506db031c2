use super::*;
use kestrel_rl::EventKind;

#[test]
fn overlap_repeats_whatever_the_threads_pauses_and_evaluations() {
    for (name, env, base) in small().filter(|(.., base)| base.contains("buffer_size")) {
        let make = |more| agent(name, env, &format!("{base} overlap=true steps=200 {more}"));
        let (mut unbroken, mut paused) =
            (make("threads=1"), make("threads=3 eval_every=70 eval_episodes=1"));
        unbroken.learn(200).unwrap();
        let file = tempfile::tempdir().unwrap();
        let file = file.path().join("agent");
        paused.learn(151).and_then(|_| paused.save(&file)).unwrap();
        let mut resumed = Agent::load(&file).unwrap();
        resumed.learn(49).unwrap();
        assert!(unbroken.updates() > 0 && unbroken.parameters() == resumed.parameters(), "{name}");
    }
}

#[test]
fn overlapped_rounds_are_whole_and_each_is_reported() {
    for gradient_steps in [1, 70] {
        let own = format!("learning_starts=10 train_freq=4 gradient_steps={gradient_steps}");
        let mut agent = agent("dqn", "CartPole-v1", &format!("{own} overlap=true threads=2"));
        let mut rounds = Vec::new();
        let note = |agent: &mut Agent, event: &kestrel_rl::Event| {
            rounds
                .extend((event.kind == EventKind::Update).then(|| (event.steps, agent.updates())));
            Ok(true)
        };
        agent.learn_with(22, note).unwrap();
        assert_eq!(rounds, [1, 2, 3].map(|round| (8 + 4 * round, gradient_steps * round)));
        assert!(agent.take_warnings().iter().all(|own| !own.contains("overlap")));
    }
}

#[test]
fn the_callers_loop_says_that_it_does_not_overlap() {
    let mut agent = agent("dqn", "CartPole-v1", "overlap=true learning_starts=0");
    let obs = Observation::from([0.0; 4]);
    let action = agent.act(&obs).unwrap().to_vec();
    agent.observe(Transition::new(&obs, &action, Outcome::new(1.0, false), &obs)).unwrap();
    assert!(agent.take_warnings().iter().any(|own| own.starts_with("overlap has no effect")));
}
