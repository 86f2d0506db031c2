//! The networks and the store that some settings ask for.

use kestrel_env::{Layout, Rng};
use kestrel_nn::Tape;

use super::agent_steps::AgentSteps;
use super::buffer::Buffer;
use super::learner::Learner;
use super::updater::Updater;
use crate::algo::{Data, Icm, Run};
use crate::data::Store;
use crate::model::{EncoderNetwork, Interface, Model};
use crate::policy::{About, Networks, TeamShape};
use crate::run::resources::{gpu, memory, precision};
use crate::settings::{Fit, Fitted, Settings};
use crate::{Policy, Result, error::invalid};

/// `env` is the name of the environment, if it has one.
pub(super) fn build(
    settings: &Settings,
    run: &Run,
    layout: Layout,
    env: Option<String>,
) -> Result<(Policy, Vec<Learner>)> {
    let fit = settings.fit(&layout)?;
    memory::check(settings, run, &fit)?;
    let (Fit { groups, mut each, .. }, gpu) = (fit, gpu::open(run)?);
    let stream = |name: &str, group: usize| match group {
        0 => Rng::stream(run.seed, name),
        _ => Rng::stream(run.seed, &format!("{name} {group}")),
    };
    let name = settings.algorithm();
    let models = each
        .iter_mut()
        .enumerate()
        .map(|(group, own)| model(name, own, |name| stream(name, group)));
    let models = models.collect::<Result<Vec<_>>>()?;
    let mut shapes = each
        .iter()
        .zip(&models)
        .map(|(own, (_, model))| (own.encoder.clone(), model.architecture()));
    let (encoder, architecture) = shapes.next().expect("there is a model");
    let team = (!groups.is_empty()).then(|| TeamShape {
        groups: groups.iter().map(|group| group.agents.clone()).collect(),
        has_state: run.encoding.has_team_state(),
        later: shapes.collect(),
    });
    let (needs, data) = (each[0].trainer.needs(), each[0].trainer.data());
    let precision = precision::choose(run)?;
    let threads = (run.thread_count() - usize::from(data.overlaps())).max(1);
    let about = About {
        algo: name.to_owned(),
        env,
        steps: 0,
        spaces: layout.spaces().clone(),
        encoder,
        architecture,
        team,
        normalize_obs: run.normalize_obs,
        normalize_reward: run.normalize_reward && !needs.ignores_rewards,
        normalize_cost: needs.normalizes_cost,
        return_bound: needs.return_bound.filter(|_| run.normalize_reward),
        reward_scale: run.reward_scale,
        epsilon: 0.0,
        exploration_mode: Default::default(),
        has_pink_noise: needs.has_pink_noise && layout.action().quantities() > 0,
        has_hindsight: data.has_hindsight(),
        masked: false,
        is_cooperative: None,
        eval_return: None,
        settings: Default::default(),
    };

    let (mut networks, mut learners) = (Vec::new(), Vec::new());
    for (group, (fitted, (encoder, model))) in each.into_iter().zip(models).enumerate() {
        let own = Networks::new(&about, fitted.layout.clone(), encoder, model);
        let curiosity = run.curiosity.curiosity.then(|| {
            let mut tape = Tape::with_threads(threads);
            tape.place_on(gpu.as_ref(), 1);
            tape.set_precision(precision);
            Icm::new(
                &run.curiosity,
                &own.encoder.network,
                &fitted.layout,
                tape,
                &mut stream("curiosity", group),
            )
        });
        let store = store(run, &fitted, &own).with_costs(settings.needs_cost());
        learners.push(Learner {
            agent_steps: groups.get(group).map(AgentSteps::new),
            buffer: Buffer::new(store, layout.spaces().is_game()),
            updater: Updater::new(fitted.trainer, curiosity, stream("learning", group)),
        });
        networks.push(own);
    }
    let mut policy = Policy::new(about, layout, groups, networks);
    (policy.tape, policy.gpu) = (Tape::with_threads(threads), gpu);
    policy.precision = precision;
    policy.seed(run.seed);
    Ok((policy, learners))
}

/// Has the algorithm of this `name` build its model and its learner.
fn model(
    name: &str,
    Fitted { trainer, layout, encoder: shape, .. }: &mut Fitted,
    stream: impl Fn(&str) -> Rng,
) -> Result<(EncoderNetwork, Box<dyn Model>)> {
    let is_orthogonal = matches!(trainer.data(), Data::Rollout { .. });
    let encoder = EncoderNetwork::new(shape, layout, is_orthogonal, &mut stream("encoder"));
    let interface = Interface::new(&encoder, layout);
    let model = trainer.build(&interface, &mut stream("weights"));
    if !interface.is_encoder_trained() {
        return Err(invalid!(
            "{name} does not train Interface::encoder; set cnn and recurrent to none, and leave encoders out"
        ));
    } else if !shape.critic_only.is_empty() && !model.architecture().takes_critic_only() {
        return Err(invalid!(
            "{name}'s model has no critic that is apart from its actor; leave critic_only out"
        ));
    } else if model.architecture().size(layout, shape).is_none() {
        let space = &layout.spaces().action;
        return Err(invalid!(
            "{name}'s model cannot act in {space}; narrow its Algorithm::ACTIONS"
        ));
    }
    Ok((encoder, model))
}

fn store(run: &Run, fitted: &Fitted, networks: &Networks) -> Store {
    let (Fitted { trainer, layout, encoder, rows }, needs) = (fitted, fitted.trainer.needs());
    let own_state = networks.state_size() - networks.memory_size();
    match trainer.data() {
        Data::Replay(replay) => {
            let notes = if needs.sets_goals { own_state } else { 0 };
            Store::replay(layout, encoder, fitted.share_of(replay.buffer_size), replay.prioritized)
                .with_notes(notes)
                .keeping_log(replay.data_fraction > 0.0)
        }
        Data::Offline(_) => Store::of_log(layout, encoder),
        Data::Rollout { n_steps, .. } => {
            let notes = if needs.actors.is_some() { 1 } else { 2 * own_state };
            Store::rollout(layout, encoder, (n_steps + 1) * run.n_envs * rows[0]).with_notes(notes)
        }
    }
}
