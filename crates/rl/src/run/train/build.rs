//! The networks and the store that some settings ask for.

use kestrel_env::{Layout, Rng};
use kestrel_nn::Tape;

use crate::algo::{Data, Icm, Run, Trainer};
use crate::data::Store;
use crate::model::{EncoderNetwork, Interface};
use crate::policy::About;
use crate::run::resources::{gpu, memory, precision};
use crate::settings::Settings;
use crate::{Policy, Result, error::invalid};

pub(super) struct Built {
    pub(super) trainer: Box<dyn Trainer>,
    pub(super) policy: Policy,
    pub(super) curiosity: Option<Icm>,
    pub(super) store: Store,
}

/// `env` is the name of the environment, if it has one.
pub(super) fn build(
    settings: &Settings,
    run: &Run,
    layout: Layout,
    env: Option<String>,
) -> Result<Built> {
    let (mut trainer, shape) = settings.trainer(&layout)?;
    memory::check(settings, run, &*trainer, &layout, &shape)?;
    let gpu = gpu::open(run)?;
    let is_orthogonal = matches!(trainer.data(), Data::Rollout { .. });
    let encoder =
        EncoderNetwork::new(&shape, &layout, is_orthogonal, &mut Rng::stream(run.seed, "encoder"));
    let interface = Interface::new(&encoder, &layout);
    let model = trainer.build(&interface, &mut Rng::stream(run.seed, "weights"));
    let (name, needs) = (settings.algorithm(), trainer.needs());
    if !interface.is_encoder_trained() {
        return Err(invalid!(
            "{name} does not train Interface::encoder; set cnn and recurrent to none"
        ));
    } else if model.architecture().size(&layout, &shape).is_none() {
        let space = &layout.spaces().action;
        return Err(invalid!(
            "{name}'s model cannot act in {space}; narrow its Algorithm::ACTIONS"
        ));
    }
    let precision = precision::choose(run)?;
    let threads = (run.thread_count() - usize::from(trainer.data().overlaps())).max(1);
    let curiosity = run.curiosity.curiosity.then(|| {
        let mut tape = Tape::with_threads(threads);
        tape.place_on(gpu.as_ref(), 1);
        tape.set_precision(precision);
        Icm::new(&run.curiosity, &shape, &layout, tape, &mut Rng::stream(run.seed, "curiosity"))
    });
    let about = About {
        algo: name.to_owned(),
        env,
        steps: 0,
        spaces: layout.spaces().clone(),
        encoder: shape,
        architecture: model.architecture(),
        normalize_obs: run.normalize_obs,
        normalize_reward: run.normalize_reward && !needs.ignores_rewards,
        normalize_cost: needs.normalizes_cost,
        return_bound: needs.return_bound.filter(|_| run.normalize_reward),
        reward_scale: run.reward_scale,
        epsilon: 0.0,
        exploration_mode: Default::default(),
        has_pink_noise: needs.has_pink_noise && layout.action().quantities() > 0,
        has_hindsight: trainer.data().has_hindsight(),
        masked: false,
        eval_return: None,
        settings: Default::default(),
    };
    let mut policy = Policy::new(about, layout, encoder, model);
    (policy.tape, policy.gpu) = (Tape::with_threads(threads), gpu);
    policy.precision = precision;
    policy.seed(run.seed);
    let (layout, shape) = (&policy.layout, &policy.about.encoder);
    let own_state = policy.state_size() - policy.memory_size();
    let store = match trainer.data() {
        Data::Replay(replay) => {
            let notes = if needs.sets_goals { own_state } else { 0 };
            Store::replay(layout, shape, replay.buffer_size, replay.prioritized)
                .with_notes(notes)
                .keeping_log(replay.data_fraction > 0.0)
        }
        Data::Offline(_) => Store::of_log(layout, shape),
        Data::Rollout { n_steps, .. } => {
            let notes = if needs.actors.is_some() { 1 } else { 2 * own_state };
            Store::rollout(layout, shape, (n_steps + 1) * run.n_envs).with_notes(notes)
        }
    };
    let store = store.with_costs(settings.needs_cost());
    Ok(Built { trainer, policy, curiosity, store })
}
