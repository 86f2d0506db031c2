//! An order for a log's rows that follows its episodes, and does not depend on the order that they came in.

use std::hash::{DefaultHasher, Hash, Hasher};

use kestrel_env::Step;

/// A row, or a stretch of rows that follow each other, as far as it bears on the order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Link {
    obs: u64,
    /// Stands for the whole first row, and puts those with the same observation in an order of no meaning.
    content: u64,
    /// Unless the episode ends.
    next_obs: Option<u64>,
    index: usize,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Link {
    /// That of the one row of `step`.
    pub(super) fn new(index: usize, step: &Step) -> Self {
        let bytes = bytemuck::cast_slice::<f64, u8>;
        let [obs, next_obs] =
            [&step.obs, &step.upcoming].map(|own| hash((bytes(&own.vector), &own.pixels)));
        let outcome = [step.reward[0], step.cost[0].unwrap_or(0.0)];
        let (action, flags) =
            (bytemuck::cast_slice::<_, u8>(&step.action), [step.terminated[0], step.truncated[0]]);
        let content = hash((next_obs, action, bytes(&outcome), flags));
        Self { obs, content, next_obs: (!step.ended(0)).then_some(next_obs), index }
    }

    pub(super) fn leads_to(&self, other: &Self) -> bool {
        self.next_obs == Some(other.obs)
    }

    /// Takes in the row that it leads to.
    pub(super) fn extend(&mut self, row: &Self) {
        self.next_obs = row.next_obs;
    }

    /// Something of its content.
    pub(super) fn digest(&self) -> u64 {
        self.content
    }
}

/// Whether some `rows` as they came, in these stretches, join up less than half as often as they do in this `order`.
pub(super) fn is_shuffled(rows: usize, links: &[Link], order: &[(usize, bool)]) -> bool {
    let joins = order.windows(2).filter(|pair| links[pair[0].0].leads_to(&links[pair[1].0]));
    rows - links.len() < joins.count()
}

/// The index of each link, and whether it starts an episode. Each is followed by one that starts where it has
/// led, while there is such a one. If more chains break off than end, rows are missing throughout, and the
/// next chain stands in for the rest of a broken one.
pub(super) fn in_episodes(links: &[Link]) -> Vec<(usize, bool)> {
    let mut links = links.to_vec();
    links.sort_unstable();
    let mut ends: Vec<_> = links.iter().filter_map(|link| link.next_obs).collect();
    ends.sort_unstable();
    // Rows with the same observation are alike, so they are taken in turn. The first counts those taken.
    let mut taken = vec![0; links.len()];
    let mut take = |obs: u64| {
        let first = links.partition_point(|link| link.obs < obs);
        let link = links.get(first + *taken.get(first)?).filter(|link| link.obs == obs)?;
        taken[first] += 1;
        Some(link)
    };
    let heads = links.iter().filter(|link| ends.binary_search(&link.obs).is_err());
    let mut order = Vec::with_capacity(links.len());
    for start in heads.chain(&links) {
        let (mut obs, before) = (Some(start.obs), order.len());
        while let Some(link) = obs.and_then(&mut take) {
            order.push((link, order.len() == before));
            obs = link.next_obs;
        }
    }
    let (chains, ended) = (order.iter().filter(|row| row.1).count(), links.len() - ends.len());
    let mut follows_end = true;
    let row = |(link, is_head): (&Link, bool)| {
        let follows_end = std::mem::replace(&mut follows_end, link.next_obs.is_none());
        (link.index, follows_end || (is_head && chains <= 2 * ended + 1))
    };
    order.into_iter().map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ordered(rows: &[(u64, Option<u64>)]) -> Vec<(u64, Option<u64>)> {
        let link =
            |(index, &(obs, next_obs))| Link { obs, content: hash(next_obs), next_obs, index };
        let order = in_episodes(&rows.iter().enumerate().map(link).collect::<Vec<_>>());
        order.into_iter().map(|(index, _)| rows[index]).collect()
    }

    #[test]
    fn episodes_are_found_again_and_every_row_comes_once_also_in_a_circle() {
        let episodes = [(5, Some(2)), (2, Some(9)), (9, None), (7, Some(1)), (1, Some(0))];
        let mut rows = [&episodes[..], &[(3, Some(4)), (4, Some(3)), (3, Some(4))]].concat();
        let expected = rows.clone();
        for _ in 0..rows.len() {
            rows.rotate_left(3);
            rows.swap(0, 1);
            assert_eq!(ordered(&rows), expected);
        }
    }
}
