//! The settings of teams and games.

use kestrel_env::Layout;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Unused, unused_if};

/// Which agents share weights, and whom they play against in a game.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Teams {
    /// The agents of a team that share weights. Each item is a group: names between `|`, where a final `*` stands
    /// for any ending. Any other agent has its own, so `[]` shares none. Auto groups those whose spaces agree.
    #[schemars(extend("null" = "auto", "fixed" = "by the weights"))]
    pub groups: Option<Vec<String>>,
    /// In self-play, the number of earlier policies in the pool of opponents.
    #[schemars(range(min = 1, max = 100), extend("fixed" = true))]
    pub pool_size: usize,
    /// In self-play, the steps between snapshots of the policy for the pool of opponents, each in
    /// place of the oldest. Auto is a twentieth of the run.
    #[schemars(range(min = 1), extend("null" = "auto"))]
    pub pool_every: Option<u64>,
    /// In self-play, the fraction of training games against the pool. In the others, the policy
    /// plays every side.
    #[schemars(range(min = 0, max = 1), extend("fixed" = "while running"))]
    pub pool_fraction: f64,
    /// A policy file to play against in a game's evaluations, in addition to random play.
    pub opponent: Option<String>,
}

impl Default for Teams {
    fn default() -> Self {
        Self { groups: None, pool_size: 10, pool_every: None, pool_fraction: 0.5, opponent: None }
    }
}

impl Teams {
    /// A `layout` is the whole team's, whose agents may be the rows of a batch or not.
    pub(crate) fn unused(&self, layout: &Layout, has_rows: bool) -> Unused {
        let of_games = ["pool_size", "pool_every", "pool_fraction", "opponent"];
        [
            unused_if(layout.agents() == 1, &["groups"], "there is one agent"),
            unused_if(!has_rows, &["groups"], "its agents share no weights"),
            unused_if(
                !layout.spaces().is_game(),
                &of_games,
                "the environment is no turn-based game",
            ),
            unused_if(self.pool_fraction == 0.0, &of_games[..2], "pool_fraction is 0"),
        ]
        .concat()
    }
}
