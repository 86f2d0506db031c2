//! The Q-learners that have one value for each action.

use kestrel_rl::{
    Agent, Observation, Outcome, Parameter, Preset, Settings, Space, Spaces, Transition,
};

use crate::common::agent;
use crate::{RAW, assert_near, bandit, latest, play_bandit, update};

/// A table over `states`, with two actions.
pub fn table(algorithm: &str, states: usize, settings: &str) -> Agent {
    let spaces = Spaces::new(Space::discrete(states), Space::discrete(2));
    agent(algorithm, spaces, &format!("{RAW} net_arch=[] {settings}"))
}

/// Sets the outputs of a table's stack, state after state.
pub fn fill(agent: &mut Agent, stack: &str, outputs: &[f64]) {
    let mut parameters = agent.parameters();
    parameters.retain(|parameter| parameter.name.starts_with(&format!("{stack}.0.")));
    let [weight, bias] = &mut parameters[..] else { panic!("{stack} is no plain layer") };
    weight.values = outputs.to_vec();
    bias.values.fill(0.0);
    agent.set_parameters(&parameters).unwrap();
}

fn q(agent: &mut Agent, state: f64) -> Vec<f64> {
    agent.policy().inspect(&[[state].into()]).unwrap().q
}

/// For a learner whose targets stand still for 3000 updates.
pub const SLOW_TARGET: &str = "gamma=1 learning_starts=0 train_freq=1 target_update_interval=3001 \
                               learning_rate=0.02 batch_size=32";

/// State 0 leads to state 1, where the actions pay 1 and 2.
pub fn add_two_steps(agent: &mut Agent) {
    let [s, next] = &[0.0, 1.0].map(|state| Observation::from([state]));
    let transitions = [
        Transition::new(s, &[0.0], Outcome::new(0.0, false), next),
        Transition::new(next, &[0.0], Outcome::new(1.0, true), next),
        Transition::new(next, &[1.0], Outcome::new(2.0, true), next),
    ];
    agent.add_transitions(&transitions).unwrap();
}

/// Q(0, 0) after 3000 more updates.
pub fn bootstrapped(agent: &mut Agent) -> f64 {
    update(agent, 3000);
    q(agent, 0.0)[0]
}

#[test]
fn dqn_takes_the_targets_maximum_and_double_dqn_its_value_of_the_online_argmax() {
    for (algorithm, expected) in [("dqn", 5.0), ("double-dqn", 3.0)] {
        let mut agent = table(algorithm, 2, SLOW_TARGET);
        fill(&mut agent, "q", &[0.0, 0.0, 5.0, 3.0]);
        add_two_steps(&mut agent);
        assert_near(&[bootstrapped(&mut agent)], &[expected], 0.1);
        assert_near(&q(&mut agent, 1.0), &[1.0, 2.0], 0.1);
        assert_near(&[bootstrapped(&mut agent)], &[2.0], 0.1);
    }
}

#[test]
fn dueling_dqn_keeps_the_mean_of_q_in_its_value_stream() {
    let mut dueling = table("dueling-dqn", 2, "");
    fill(&mut dueling, "value", &[1.0, -2.0]);
    for shift in [0.0, 7.0] {
        fill(&mut dueling, "advantage", &[3.0, 1.0, 0.0, 8.0].map(|u| u + shift));
        let both = dueling.policy().inspect(&[[0.0].into(), [1.0].into()]).unwrap().q;
        assert_near(&both, &[2.0, 0.0, -6.0, 2.0], 1e-6);
    }
    assert!(table("double-dqn", 2, "").parameters().iter().all(|p| p.name.starts_with("q.")));
}

#[test]
fn prioritized_dqn_draws_the_one_unfitted_transition_far_more_often() {
    // With so large an epsilon, a value moves in proportion to the times that it is drawn.
    let settings = "learning_starts=0 batch_size=32 learning_rate=1e-4 optimizer_eps=1 steps=1e9";
    let [uniform, prioritized] =
        [("dqn", ""), ("prioritized-dqn", "priority_beta=0")].map(|(name, own)| {
            let mut agent = table(name, 2, &format!("{settings} {own}"));
            fill(&mut agent, "q", &[0.0; 4]);
            let states = [0.0, 1.0].map(|state| Observation::from([state]));
            let paying = |s: usize| {
                Transition::new(&states[s], &[0.0], Outcome::new(s as f64, true), &states[s])
            };
            agent.add_transitions(&[vec![paying(0); 999], vec![paying(1)]].concat()).unwrap();
            update(&mut agent, 3000);
            q(&mut agent, 1.0)[0]
        });
    assert!(uniform > 0.0 && prioritized > 8.0 * uniform, "{prioritized} and {uniform}");
}

#[test]
fn n_step_dqn_moves_a_whole_chain_in_one_update() {
    let replay = "learning_starts=4 train_freq=1";
    let [n_step, one_step] =
        [("n-step-dqn", "n_steps=5 n_envs=1"), ("dqn", replay)].map(|(name, own)| {
            let mut agent =
                table(name, 6, &format!("gamma=0.5 optimizer_eps=1 learning_rate=1 {own}"));
            fill(&mut agent, "q", &[0.0; 12]);
            for state in [0.0, 1.0, 2.0, 3.0, 4.0] {
                let outcome = Outcome::new(f64::from(state == 4.0), state == 4.0);
                let (obs, next_obs) = ([state].into(), [state + 1.0].into());
                agent.observe(Transition::new(&obs, &[0.0], outcome, &next_obs)).unwrap();
            }
            assert_eq!(agent.update().unwrap(), 1);
            // Adam's first step is g / (g + 1), and g is a fifth of the target.
            let steps = agent.parameters().swap_remove(0).values;
            steps
                .iter()
                .step_by(2)
                .take(5)
                .map(|step| 5.0 * step / (1.0 - step))
                .collect::<Vec<_>>()
        });
    assert_near(&n_step, &[0.0625, 0.125, 0.25, 0.5, 1.0], 1e-4);
    assert!(one_step[..4] == [0.0; 4] && one_step[4] > 0.0);
}

#[test]
fn averaged_dqn_averages_its_copies_before_it_takes_the_maximum() {
    let mut averaged =
        table("averaged-dqn", 2, &format!("{SLOW_TARGET} n_targets=2 learning_rate=0"));
    fill(&mut averaged, "members.0.q", &[0.0, 0.0, 6.0, 0.0]);
    fill(&mut averaged, "members.1.q", &[0.0, 0.0, 0.0, 4.0]);
    assert_eq!(q(&mut averaged, 1.0), [3.0, 2.0]);
    add_two_steps(&mut averaged);
    update(&mut averaged, 3000);
    averaged.set([("learning_rate", 0.02)]).unwrap();
    // The copies are now (6, 0) and (0, 4). It acts on the online network and a copy that gives 0.
    assert_near(&[2.0 * bootstrapped(&mut averaged)], &[3.0], 0.15);

    let [single, dqn] = [("averaged-dqn", "n_targets=1"), ("dqn", "")].map(|(name, own)| {
        let mut agent = agent(name, "CartPole-v1", own);
        agent.learn(2000).unwrap();
        agent.parameters().into_iter().map(|parameter| parameter.values).collect::<Vec<_>>()
    });
    assert!(single == dqn);
}

#[test]
fn bootstrapped_dqn_solves_a_sea_too_deep_for_dqn() {
    let [ensemble, dqn] = ["bootstrapped-dqn", "dqn"].map(|name| {
        let mut settings = Settings::new(name).unwrap();
        settings.apply(Preset::For("DeepSea-v0")).unwrap().set("env_kwargs.size", 12).unwrap();
        let mut agent = Agent::new(settings, "DeepSea-v0").unwrap();
        agent.learn(12 * 1500).unwrap();
        agent.evaluate(1, None).unwrap().mean()
    });
    assert!(ensemble > 0.98 && dqn <= 0.0, "{ensemble} and {dqn}");
}

#[test]
fn bootstrapped_dqn_follows_one_head_for_an_episode_and_is_evaluated_by_a_vote() {
    let settings = "n_heads=3 learning_starts=0 exploration_initial_eps=0 exploration_final_eps=0";
    let mut ensemble = table("bootstrapped-dqn", 1, settings);
    for (k, values) in [[9.0, 0.0], [0.0, 1.0], [0.0, 1.0]].iter().enumerate() {
        fill(&mut ensemble, &format!("members.{k}.q"), values);
    }
    let obs = Observation::from([0.0]);
    assert_eq!(ensemble.predict(&obs).unwrap(), [1.0], "the mean of the values favours 0");
    let mut episode = || {
        let actions = [false, false, false, true].map(|is_last| {
            let action = ensemble.act(&obs).unwrap().to_vec();
            let outcome = Outcome::new(0.0, false).truncated(is_last);
            ensemble.observe(Transition::new(&obs, &action, outcome, &obs)).unwrap();
            action[0]
        });
        assert_eq!(actions, [actions[0]; 4]);
        actions[0]
    };
    assert_near(&[(0..3000).map(|_| episode()).sum::<f64>() / 3000.0], &[2.0 / 3.0], 0.04);
}

#[test]
fn soft_q_samples_the_softmax_of_its_values() {
    for (form, value) in [("sum", 1.313), ("mean", 0.620)] {
        let mut soft = bandit(
            "soft-q",
            &format!("ent_coef=1 soft_value={form} net_arch=[] learning_rate=0.01"),
        );
        play_bandit(&mut soft, 3000, |action| 1.0 - action);
        let obs = vec![Observation::from([1.0]); 10_000];
        let seen = soft.policy().inspect(&obs[..1]).unwrap();
        let share = soft.policy().predict_batch(&obs, false).unwrap().iter().sum::<f64>() / 1e4;
        assert_near(&[share, seen.probs[1], seen.value[0]], &[0.269, 0.269, value], 0.02);
        assert_eq!(soft.predict(&obs[0]).unwrap(), [0.0]);
    }
    let mut dqn = bandit("dqn", "steps=3000");
    play_bandit(&mut dqn, 3000, |action| 1.0 - action);
    let obs = vec![Observation::from([1.0]); 10_000];
    assert!(dqn.policy().predict_batch(&obs, false).unwrap().iter().sum::<f64>() < 1000.0);
}

#[test]
fn maxsqn_adds_the_first_twins_entropy_to_the_lesser_maximum() {
    let mut twins = table("maxsqn", 2, &format!("{SLOW_TARGET} ent_coef=0.5"));
    fill(&mut twins, "members.0.q", &[0.0, 0.0, 1.0, 1.0]);
    fill(&mut twins, "members.1.q", &[0.0, 0.0, 2.0, 0.0]);
    add_two_steps(&mut twins);
    assert_near(&[bootstrapped(&mut twins)], &[1.347], 0.05);

    // Soft Q-learning has only the first, and takes its log-sum-exp.
    let mut soft = table("soft-q", 2, &format!("{SLOW_TARGET} ent_coef=0.5"));
    fill(&mut soft, "q", &[0.0, 0.0, 2.0, 0.0]);
    add_two_steps(&mut soft);
    assert_near(&[bootstrapped(&mut soft)], &[2.009], 0.05);
}

#[test]
fn maxsqn_brings_its_entropy_to_the_target() {
    for ratio in [0.1, 0.7] {
        let settings = format!("target_entropy_ratio={ratio} net_arch=[] learning_rate=0.01");
        let mut twins = bandit("maxsqn", &settings);
        play_bandit(&mut twins, 6000, |action| action);
        let probs = twins.policy().inspect(&[[1.0].into()]).unwrap().probs;
        let entropy = probs.iter().map(|p| -p * p.ln()).sum();
        assert_near(&[entropy, latest(&twins, "train/entropy")], &[ratio * 2_f64.ln(); 2], 0.03);
    }
}

#[test]
fn replaced_weights_reach_the_targets_but_spare_the_copies_that_act() {
    let mut averaged = agent("averaged-dqn", "CartPole-v1", "");
    averaged.learn(2000).unwrap();
    let before: Vec<Parameter> = averaged.parameters();
    averaged.set_parameters(&before).unwrap();
    assert!(averaged.parameters() == before);
}

#[test]
fn pqn_mixes_the_best_next_value_with_the_rest_of_the_rollout() {
    for (lambda, expected) in [(0.0, 4.0), (0.25, 3.25), (1.0, 1.0)] {
        let rollout = "gamma=1 n_envs=1 n_steps=2 n_epochs=1000 learning_rate=0.01";
        let mut pqn = table("pqn", 2, &format!("{rollout} q_lambda={lambda}"));
        fill(&mut pqn, "q", &[0.0, 0.0, 0.0, 4.0]);
        let [s, next] = &[0.0, 1.0].map(|state| Observation::from([state]));
        pqn.observe(Transition::new(s, &[0.0], Outcome::new(0.0, false), next)).unwrap();
        pqn.observe(Transition::new(next, &[0.0], Outcome::new(1.0, true), next)).unwrap();
        update(&mut pqn, 1);
        assert_near(&[q(&mut pqn, 0.0)[0]], &[expected], 0.05);
    }
}
