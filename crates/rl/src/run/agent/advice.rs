//! Warnings about runs that work, but probably not as they were meant to.

use crate::algo::{Clock, Data};
use crate::run::algorithm::has_chosen_hindsight;
use crate::run::collect::Collector;
use crate::run::train::Training;

pub(super) fn about_images(Training { settings, policy, warnings, .. }: &mut Training) {
    let is_raw_screen =
        policy.about.encoder.cnn_shapes.iter().any(|cnn_shape| cnn_shape.image_shape.height >= 210);
    if settings.preset() == Some("atari") && is_raw_screen && policy.env_name().is_none() {
        warnings.add(
            "only a game that is given by its id is preprocessed; give that, or wrap it yourself",
        );
    }
}

pub(super) fn before_learn(training: &mut Training, collector: &mut Collector, has_run_dir: bool) {
    training.warnings.allow_repeats();
    if has_outgrown_exploration(training) {
        training.warnings.add(
            "exploration was planned for a far shorter run, so it may miss sparse rewards; to train in \
             pieces, give a new agent their total as steps",
        );
    }
    let Training { settings, run, warnings, .. } = training;
    if std::mem::take(&mut collector.has_lost_episodes) {
        warnings.add("the environments' state was not restored, so new episodes begin");
    }
    if run.keep_policy_every > 0 && !has_run_dir {
        warnings.add("keep_policy_every has no effect without a run directory");
    }
    if settings.is_chosen("checkpoint_every") && run.checkpoint_every > 0 && !has_run_dir {
        warnings.add("checkpoint_every has no effect without a run directory");
    }
}

/// Whether a short first plan has cut the warm-up of `auto`, or has let epsilon fall in a run of short pieces.
fn has_outgrown_exploration(training: &Training) -> bool {
    /// The steps from which a plan explores enough, however long the run becomes.
    const AMPLE: u64 = 100_000;
    let (clock, trainer) = (&training.counters.clock, training.trainer());
    let is_tenth = |part: u64, whole: u64| (1..AMPLE).contains(&part) && part < whole / 10;
    if !is_tenth(clock.first_plan, clock.schedule_steps) {
        return false;
    }
    let is_auto = matches!(training.settings.auto_choices(), Ok(Some(_)));
    let piece = clock.schedule_steps.saturating_sub(clock.steps);
    let has_fallen =
        trainer.epsilon(clock) < trainer.epsilon(&Clock { steps: 0, offline_steps: 0, ..*clock });
    (is_auto && matches!(trainer.data(), Data::Replay(_)))
        || (has_fallen && is_tenth(piece, clock.schedule_steps))
}

pub(super) fn after_learn(training: &mut Training, collector: &Collector) {
    if training.counters.clock.updates == 0 && training.steps() > 0 {
        let first = match training.trainer().data() {
            Data::Replay(replay) => format!("learning_starts ({})", replay.learning_starts),
            Data::Offline(_) => "1".into(),
            Data::Rollout { n_steps, .. } => {
                format!("n_steps x n_envs ({})", n_steps * training.run.n_envs)
            }
        };
        training.warnings.add(format!("nothing is learned yet: updates begin after {first} steps"));
    }
    let Training { run, log, warnings, .. } = training;
    for key in run.log_info.iter().filter(|_| collector.state.episodes.finished > 0) {
        if !log.names().any(|name| name.strip_prefix("info/") == Some(key)) {
            warnings.add(format!("log_info names {key:?}, but no info gave it a number"));
        }
    }
}

/// Says so if `auto` has had to do without hindsight replay.
pub(super) fn about_goals(training: &mut Training) {
    let is_off = matches!(training.trainer().data(), Data::Replay(replay) if !replay.her);
    let Training { settings, policy, warnings, .. } = training;
    if is_off
        && !has_chosen_hindsight(settings)
        && policy.layout.goals().is_some()
        && matches!(settings.auto_choices(), Ok(Some(_)))
    {
        warnings.add(
            "the observations have goals, but auto cannot relabel them; set her to true to see why, or to false to \
             do without"
                .to_owned(),
        );
    }
}
