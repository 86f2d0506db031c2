//! One gradient step: the algorithm, and all that it is handed for it.

use kestrel_env::Rng;
use kestrel_nn::{NonFinite, Tape};

use super::clone_warmup::WarmupProgress;
use super::counters::Counters;
use crate::algo::{Clock, Data, Icm, Log, Run, Trainer, Update};
use crate::data::{Experience, Hindsight, Imitation, SampleOptions, Scratch, Store};
use crate::policy::Networks;

/// One update in this many logs the diagnostics that take time. It is prime, so that it falls on
/// every minibatch of an epoch in turn.
const DETAIL_EVERY: u64 = 13;

/// How an update with finite numbers ended.
pub(super) enum Updated {
    Stepped,
    /// It took no step, and wants no more on this rollout.
    StoppedEarly,
    /// It sampled by priority, and set no new ones.
    WithoutPriorities,
}

pub(super) struct Updater {
    pub(super) trainer: Box<dyn Trainer>,
    pub(super) curiosity: Option<Icm>,
    /// There once the environment has been asked for its rule, if goals are relabeled.
    pub(super) hindsight: Option<Hindsight>,
    pub(super) scratch: Scratch,
    pub(super) rng: Rng,
}

impl Updater {
    pub(super) fn new(trainer: Box<dyn Trainer>, curiosity: Option<Icm>, rng: Rng) -> Self {
        Self { trainer, curiosity, hindsight: None, scratch: Scratch::default(), rng }
    }

    #[inline]
    pub(super) fn update(
        &mut self,
        (networks, tape): (&mut Networks, &mut Tape),
        store: &mut Store,
        counters: &mut Counters,
        run: &Run,
        log: &mut Log,
    ) -> Result<Updated, NonFinite> {
        let Self { trainer, curiosity, hindsight, scratch, rng } = self;
        log.detailed = counters.clock.updates.is_multiple_of(DETAIL_EVERY);
        if let Some(epsilon) = trainer.epsilon(&counters.clock).filter(|_| log.detailed) {
            log.add("train/epsilon", epsilon);
        }
        // A rollout is learned at the rates of its first step, so that the last one counts too.
        let rollout = if store.is_replay() { 0 } else { counters.rollout_steps(store) };
        counters.clock.restart_finished_decay(run.steps, rollout, run.n_envs as u64);
        let clock = Clock { steps: counters.clock.steps.saturating_sub(rollout), ..counters.clock };

        let (data, index) = (trainer.data(), counters.rollout_updates);
        let (rewards, costs) = (networks.reward_scaling(), networks.cost_scaling());
        let plain = SampleOptions { rewards, costs, ..SampleOptions::plain(run.gamma as f32) };
        let options = match data {
            Data::Replay(replay) => {
                let mut options = replay.sample_options(plain, &clock);
                if let Some(progress) = WarmupProgress::of(counters, run, data) {
                    let (weight, logged) =
                        (progress.imitation_weight(), counters.logged_transitions as usize);
                    options.imitation = Some(Imitation { weight, logged });
                    // Longer returns would undervalue other goals.
                    if !replay.her {
                        options.horizon = options.horizon.max(progress.horizon());
                    }
                }
                options
            }
            Data::Offline(offline) => offline.sample_options(plain),
            Data::Rollout { batch_size, sequence_length, .. } => {
                SampleOptions { batch_size, sequence_length, index, ..plain }
            }
        };
        let mut experience = Experience {
            store,
            encoder: &networks.encoder,
            network: &networks.encoder.network,
            intrinsic_reward: curiosity.as_mut().map(|icm| icm as _),
            hindsight: hindsight.as_mut(),
            scratch,
            options,
        };
        if let Data::Rollout { .. } = data {
            experience.prepare_rollout(rng);
        }
        let result = trainer.update(Update { experience, tape, rng, log, clock, index });
        curiosity.as_mut().map_or(Ok(()), |icm| icm.report(log)).and(result)?;
        if let Some((hindsight, rewards)) = hindsight.as_ref().zip(networks.rewards.as_mut()) {
            rewards.hindsight_peak = rewards.hindsight_peak.map(|peak| peak.max(hindsight.peak));
        }

        if std::mem::take(&mut scratch.awaits_priorities) {
            return Ok(Updated::WithoutPriorities);
        } else if std::mem::take(&mut scratch.stops_early) {
            return Ok(Updated::StoppedEarly);
        }
        let weights = &scratch.weights;
        if log.detailed && !weights.is_empty() {
            log.add("train/replay_weight", weights.iter().sum::<f32>() / weights.len() as f32);
        }
        Ok(Updated::Stepped)
    }
}
