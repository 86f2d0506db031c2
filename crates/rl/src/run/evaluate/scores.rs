//! What an evaluation finds.

use crate::run::dataset::Recording;

/// The raw scores of some episodes.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The sum of each episode's rewards. A team's is the mean over its agents, and a game's that of the side played.
    pub returns: Vec<f64>,
    /// The name and the returns of each agent of a team.
    pub agent_returns: Vec<(String, Vec<f64>)>,
    /// The steps of each episode.
    pub lengths: Vec<u64>,
    /// The sum of each episode's costs. Empty if the environment gave none.
    pub costs: Vec<f64>,
    /// The discounted cost from a step on, averaged over all steps, as `cost_limit` bounds it. An
    /// episode that is cut short counts as going on at its mean cost.
    pub discounted_cost: Option<f64>,
    /// The Lagrange multiplier of the cost, if the policy keeps that within a limit.
    pub multiplier: Option<f64>,
    /// How many episodes were cut short at `eval_max_steps`.
    pub unfinished: usize,
    /// Whether each episode's last step was a success. Empty if the environment never said.
    pub successes: Vec<bool>,
    /// In a game, 1 for each win, 0 for a draw and -1 for a loss.
    pub results: Vec<i8>,
    /// The side that was played in each game.
    pub players: Vec<String>,
    /// In a run's own evaluations, the same games against its `opponent`. The others are against random play.
    pub against_opponent: Option<Box<Evaluation>>,
    /// The episodes themselves, if the plan asked for them.
    #[doc(hidden)]
    pub recording: Option<Recording>,
}

impl Evaluation {
    /// The mean return.
    pub fn mean(&self) -> f64 {
        self.returns.iter().sum::<f64>() / self.returns.len() as f64
    }

    /// The standard deviation of the returns, as of a whole population.
    pub fn std(&self) -> f64 {
        let mean = self.mean();
        let squares: f64 = self.returns.iter().map(|x| (x - mean).powi(2)).sum();
        (squares / self.returns.len() as f64).sqrt()
    }

    /// The mean length.
    pub fn length_mean(&self) -> f64 {
        self.lengths.iter().sum::<u64>() as f64 / self.lengths.len() as f64
    }

    /// The mean of `costs`, if there are any.
    pub fn cost_mean(&self) -> Option<f64> {
        self.costs.iter().copied().reduce(|a, b| a + b).map(|sum| sum / self.costs.len() as f64)
    }

    /// The share of `successes`, if there are any to count.
    pub fn success_rate(&self) -> Option<f64> {
        let count = self.successes.iter().filter(|&&success| success).count();
        (!self.successes.is_empty()).then(|| count as f64 / self.successes.len() as f64)
    }

    /// The shares of wins, draws and losses, if it is of a game.
    pub fn result_rates(&self) -> Option<[f64; 3]> {
        let share = |result| {
            self.results.iter().filter(|&&own| own == result).count() as f64
                / self.results.len() as f64
        };
        (!self.results.is_empty()).then(|| [1, 0, -1].map(share))
    }

    /// What a run's best policy and its rules for stopping go by: the mean return, against either opponent alike.
    pub(crate) fn score(&self) -> f64 {
        self.against_opponent
            .as_ref()
            .map_or(self.mean(), |other| self.mean().midpoint(other.mean()))
    }

    /// The name and the mean return of each agent of a team.
    pub fn agent_means(&self) -> impl Iterator<Item = (&str, f64)> {
        let mean = |returns: &[f64]| returns.iter().sum::<f64>() / returns.len() as f64;
        self.agent_returns.iter().map(move |(name, returns)| (name.as_str(), mean(returns)))
    }

    /// These episodes, and then the `later` ones.
    pub(crate) fn joined(mut self, later: Self) -> Self {
        let steps = [&self, &later].map(|own| own.lengths.iter().sum::<u64>() as f64);
        let costs = [self.discounted_cost, later.discounted_cost];
        if costs != [None; 2] {
            let [ours, theirs] = costs.map(|cost| cost.unwrap_or(0.0));
            self.discounted_cost =
                Some((ours * steps[0] + theirs * steps[1]) / (steps[0] + steps[1]));
            self.costs.resize(self.returns.len(), 0.0);
            self.costs.extend(later.costs);
            self.costs.resize(self.returns.len() + later.returns.len(), 0.0);
        }
        for ((_, ours), (_, theirs)) in self.agent_returns.iter_mut().zip(later.agent_returns) {
            ours.extend(theirs);
        }
        if !self.successes.is_empty() || !later.successes.is_empty() {
            self.successes.resize(self.returns.len(), false);
            self.successes.extend(later.successes);
            self.successes.resize(self.returns.len() + later.returns.len(), false);
        }
        if let Some((ours, theirs)) = self.recording.as_mut().zip(later.recording) {
            ours.append(theirs);
        }
        self.results.extend(later.results);
        self.players.extend(later.players);
        self.returns.extend(later.returns);
        self.lengths.extend(later.lengths);
        self.unfinished += later.unfinished;
        self
    }

    /// Its scores, as a run's metrics name them.
    pub(crate) fn metrics(&self) -> Vec<(String, f64)> {
        let own = [
            ("return_mean", self.mean()),
            ("return_std", self.std()),
            ("length_mean", self.length_mean()),
        ];
        let own = own
            .into_iter()
            .chain(self.optional_metrics())
            .map(|(name, x)| (format!("eval/{name}"), x));
        own.chain(self.agent_means().map(|(name, x)| (format!("eval/return_mean/{name}"), x)))
            .collect()
    }

    /// Whichever it has of the metrics about success, cost and games, by name.
    #[doc(hidden)]
    pub fn optional_metrics(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let all = [
            ("success_rate", self.success_rate()),
            ("cost_mean", self.cost_mean()),
            ("discounted_cost", self.discounted_cost),
            ("multiplier", self.multiplier),
        ];
        let names = [
            ["win_rate", "draw_rate", "loss_rate"],
            ["opponent_win_rate", "opponent_draw_rate", "opponent_loss_rate"],
        ];
        let rates = [
            self.result_rates(),
            self.against_opponent.as_ref().and_then(|own| own.result_rates()),
        ];
        let of_games = names
            .into_iter()
            .zip(rates)
            .flat_map(|(names, rates)| names.into_iter().zip(rates.into_iter().flatten()));
        all.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(of_games)
    }
}
