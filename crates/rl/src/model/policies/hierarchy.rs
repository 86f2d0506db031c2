//! Two levels: one that now and then sets a goal, and one that acts to reach it.
//!
//! A goal is a displacement of some observed coordinates x. It is kept as the place x(s) + g that it
//! names, so the goal transition g' = x(s) + g - x(s') needs no step of its own.

use kestrel_env::Rng;
use kestrel_nn::Var;

use super::Deterministic;
use crate::model::{
    Acting, ActorCriticShape, Architecture, DeterministicShape, ExplorationMode, Goals, Inspection,
    Interface, Model, Widths, pink, widened,
};
use crate::state::{State, Visitor};

#[derive(Clone)]
pub(crate) struct Hierarchy {
    pub(crate) goals: Goals,
    /// From features to a goal.
    pub(crate) high: Deterministic,
    /// From features and a goal to an action.
    pub(crate) low: Deterministic,
}

impl Hierarchy {
    pub(crate) fn new(
        high: &ActorCriticShape,
        low: &DeterministicShape,
        goals: &Goals,
        interface: &Interface,
        rng: &mut Rng,
    ) -> Self {
        let (features, action) = (interface.features(), interface.action());
        let high =
            DeterministicShape { networks: high.clone(), has_cost: false, has_ou_noise: false };
        let of_high = Widths::action_value(features, goals.size());
        let of_low = Widths::deterministic(features + goals.size(), action);
        let mask_start = (action.quantities() == 0).then_some(0);
        Self {
            high: Deterministic::with_widths(&high, of_high, None, rng),
            low: Deterministic::with_widths(low, of_low, mask_start, rng),
            goals: goals.clone(),
        }
    }

    /// Counts the step, and sets a new goal in each row that has none or has had its own long enough.
    fn renew_goals(&self, acting: &mut Acting) {
        let Acting { features, raw, normalizer, rng, state, epsilon, exploration_mode, .. } =
            acting;
        let (goals, mut proposed) = (&self.goals, None);
        let states = state.chunks_exact_mut(self.state_size());
        for (row, (state, raw)) in
            states.zip(raw.chunks(raw.len() / features.shape()[0])).enumerate()
        {
            let (age, place) = state[..=goals.size()].split_first_mut().expect("it has an age");
            if (1.0..goals.period as f32).contains(age) {
                *age += 1.0;
                continue;
            }
            *age = 1.0;
            let all = proposed.get_or_insert_with(|| self.high.actor.scores(*features, &[]));
            place.copy_from_slice(&all.values()[row * goals.size()..][..goals.size()]);
            match (rng.as_deref_mut(), *exploration_mode) {
                (Some(rng), _) if *epsilon >= 1.0 => {
                    place.fill_with(|| rng.uniform(-1.0, 1.0) as f32)
                }
                (Some(rng), ExplorationMode::Goals { goal, .. }) => {
                    goal.add_to(place, &mut [], rng)
                }
                _ => {}
            }
            for (dim, (goal, x)) in place.iter_mut().zip(goals.place(raw)).enumerate() {
                *goal = x + *goal * goals.scale(dim, *normalizer);
            }
        }
    }
}

impl Model for Hierarchy {
    fn architecture(&self) -> Architecture {
        let (high, low) = (self.high.shape.networks.clone(), self.low.shape.clone());
        Architecture::Hierarchy { high, low, goals: self.goals.clone() }
    }

    /// The steps that the goal has been followed for, the place that it names, and the noise so far.
    fn state_size(&self) -> usize {
        1 + self.goals.size() + self.low.state_size()
    }

    fn remembers(&self) -> bool {
        true
    }

    fn act(&self, mut acting: Acting, actions: &mut [f32]) {
        self.renew_goals(&mut acting);
        let Acting {
            features, raw, normalizer, mask, mut rng, state, pink, exploration_mode, ..
        } = acting;
        let (rows, size, state_size) = (features.shape()[0], self.goals.size(), self.state_size());
        let goal = features.tape().constant_with(rows, size, |out| {
            let each = state.chunks(state_size).zip(raw.chunks(raw.len() / rows));
            let goals = each.flat_map(|(state, raw)| {
                self.goals.between(raw, state[1..].iter().copied(), normalizer)
            });
            out.iter_mut().zip(goals).for_each(|(out, goal)| *out = goal);
        });
        self.low.actor.decide(features.concat(goal), mask, rng.as_deref_mut(), actions);
        let Some(rng) = rng.filter(|_| !self.low.actor.is_discrete) else { return };
        let each = actions.chunks_mut(actions.len() / rows).zip(state.chunks_mut(state_size));
        for (row, (action, state)) in each.enumerate() {
            let pink = pink::row(pink, row, action.len());
            exploration_mode.add_noise(action, &mut state[1 + size..], pink, rng);
        }
    }

    /// The goal that would be set here, its value, and what the low level would do about it.
    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let goal = self.high.actor.scores(features, &[]);
        let mut seen = self.high.critics.inspect(features, goal);
        seen.returns_mut().for_each(|value| *value /= f64::from(self.goals.reward_scale));
        let Inspection { mean, probs, .. } = self.low.inspect(features.concat(goal), mask);
        Inspection { goal: widened(goal), mean, probs, ..seen }
    }

    fn goals(&self) -> Option<&Goals> {
        Some(&self.goals)
    }
}

impl State for Hierarchy {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("high", &mut self.high);
        visitor.part("low", &mut self.low);
    }
}
