//! Option-critic.

use kestrel_rl::{Agent, Observation, Outcome, Preset, Settings, Transition};

use crate::q_learning::{fill, table};
use crate::{assert_near, latest};

/// Steps in one state that pay nothing, in episodes of `length`.
fn wander(agent: &mut Agent, steps: usize, length: usize) {
    let obs = Observation::from([0.0]);
    for t in 1..=steps {
        let (action, outcome) = (agent.act(&obs).unwrap().to_vec(), Outcome::new(0.0, false));
        agent
            .observe(Transition::new(&obs, &action, outcome.truncated(t % length == 0), &obs))
            .unwrap();
        agent.update().unwrap();
    }
}

#[test]
fn an_option_learns_to_end_when_it_trails_by_more_than_the_margin() {
    let ending = |margin: f64, length| {
        let settings = "n_envs=1 n_steps=200 vf_coef=0 exploration_final_eps=1";
        let mut agent =
            table("option-critic", 1, &format!("{settings} termination_margin={margin}"));
        fill(&mut agent, "q", &[1.0, 0.0]);
        fill(&mut agent, "termination", &[0.0, 0.0]);
        wander(&mut agent, 200, length);
        let beta = agent.policy().inspect(&[[0.0].into()]).unwrap().termination;
        [beta[0], beta[1]].map(|beta| beta.total_cmp(&0.5) as i8)
    };
    // V is 0.5, so the second option trails by as much.
    assert_eq!([ending(0.4, 50), ending(0.6, 50), ending(-0.6, 50)], [[-1, 1], [-1, -1], [1, 1]]);
    assert_eq!(ending(0.4, 1), [0, 0], "an episode's first step has no option to end");
}

#[test]
fn an_option_that_never_ends_lasts_its_episode_and_is_the_policys_state() {
    let settings = "n_envs=1 learning_rate=0 exploration_final_eps=1 log_every=1M";
    for (logit, duration) in [(-40.0, 40.0), (40.0, 40.0 / 20.5)] {
        let mut agent = table("option-critic", 2, settings);
        fill(&mut agent, "termination", &[logit; 4]);
        wander(&mut agent, 8000, 40);
        assert_near(&[latest(&agent, "train/option_duration") / duration], &[1.0], 0.06);
    }

    // Each state has an option of its own, whose action has the same number.
    let mut agent = table("option-critic", 2, "");
    fill(&mut agent, "q", &[1.0, 0.0, 0.0, 1.0]);
    fill(&mut agent, "policy", &[1.0, 0.0, 0.0, 1.0].repeat(2));
    for (logit, expected) in [(-0.1, [1.0, 1.0]), (0.1, [1.0, 0.0])] {
        fill(&mut agent, "termination", &[logit; 4]);
        agent.policy().reset();
        assert_eq!([1.0, 0.0].map(|state| agent.predict(&[state].into()).unwrap()[0]), expected);
    }
}

#[test]
fn in_four_rooms_several_options_stay_in_use_and_a_margin_lengthens_them() {
    let trained = |margin: Option<f64>| {
        let mut settings = Settings::new("option-critic").unwrap();
        settings.apply(Preset::For("FourRooms-v0")).unwrap().set("log_every", 20_000).unwrap();
        margin.inspect(|&margin| _ = settings.set("termination_margin", margin).unwrap());
        let mut agent = Agent::new(settings, "FourRooms-v0").unwrap();
        agent.learn(200_000).unwrap();
        agent
    };
    let (mut agent, hasty) = (trained(None), trained(Some(-0.5)));
    assert!(agent.evaluate(100, None).unwrap().length_mean() < 25.0);
    let used = (0..4).filter(|o| latest(&agent, &format!("train/option_{o}_usage")) > 0.1);
    assert!(used.count() >= 2);
    // That is not epsilon's doing alone: no option is the best everywhere.
    let cells: Vec<_> = (0..104).map(|cell| Observation::from([f64::from(cell)])).collect();
    agent.policy().predict_batch(&cells, true).unwrap();
    let best = agent.policy().state(104);
    assert!((1..=4_u8).all(|o| best.iter().filter(|&&state| state == f32::from(o)).count() < 98));
    let [duration, short] = [&agent, &hasty].map(|agent| latest(agent, "train/option_duration"));
    assert!(duration > 5.0 && duration > 1.5 * short, "{duration} and {short}");
}
