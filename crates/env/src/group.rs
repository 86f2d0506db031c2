//! Agents of a team that share weights, as the rows of a batch.

use crate::{Key, Layout, Member, Observations, Result, Space, Spaces, invalid};

/// The values of one digit of an agent's number. Each digit is one-hot, so a large group has few inputs.
const BASE: usize = 32;

/// Agents with the same spaces. Each one's row holds its own observation, then its number unless it is alone,
/// and then, if that is wanted, the state of the whole team.
#[derive(Clone, Debug)]
pub struct Group {
    /// Their places among the team's members.
    pub agents: Vec<usize>,
    /// That of one row.
    pub layout: Layout,
    /// The values of each digit.
    digits: Vec<usize>,
    has_state: bool,
}

impl Group {
    /// The agents of a `team`, by the spaces that they have in common.
    pub fn by_spaces(team: &Layout) -> Vec<Vec<usize>> {
        let (members, mut groups) = (team.members(), Vec::<Vec<usize>>::new());
        for (agent, member) in members.iter().enumerate() {
            match groups.iter_mut().find(|group| have_same_spaces(&members[group[0]], member)) {
                Some(group) => group.push(agent),
                None => groups.push(vec![agent]),
            }
        }
        groups
    }

    /// The agents that each of the `patterns` names, and then each of the others by itself. A pattern is
    /// names between `|`, and one that ends in `*` stands for all that start so.
    pub fn by_names(team: &Layout, patterns: &[String]) -> Result<Vec<Vec<usize>>> {
        let (members, mut groups) = (team.members(), Vec::new());
        let mut owners: Vec<Option<&str>> = vec![None; members.len()];
        for pattern in patterns {
            let mut group = Vec::new();
            for name in pattern.split('|').map(str::trim) {
                let is_named = |&agent: &usize| match name.strip_suffix('*') {
                    Some(start) => members[agent].name.starts_with(start),
                    None => members[agent].name == name,
                };
                let before = group.len();
                group.extend((0..members.len()).filter(is_named));
                if group.len() == before {
                    let some: Vec<_> = members.iter().take(20).map(|own| &own.name[..]).collect();
                    return Err(invalid!(
                        "groups names {name:?}, but no agent is called so; there are {}",
                        some.join(", ")
                    ));
                }
            }
            group.sort_unstable();
            group.dedup();
            for &agent in &group {
                if let Some(other) = owners[agent].replace(pattern) {
                    let name = &members[agent].name;
                    return Err(invalid!(
                        "groups has {name:?} in both {other:?} and {pattern:?}; leave it in one"
                    ));
                }
            }
            groups.push(group);
        }
        groups.extend((0..members.len()).filter(|&own| owners[own].is_none()).map(|own| vec![own]));
        Ok(groups)
    }

    /// Some `agents` of a `team`. The state that their rows may have is the environment's own if it gives one, and
    /// otherwise every agent's observation and whether it is there.
    pub fn new(team: &Layout, agents: Vec<usize>, has_state: bool) -> Result<Self> {
        let members = team.members();
        let first = &members[agents[0]];
        if let Some(&odd) = agents.iter().find(|&&own| !have_same_spaces(first, &members[own])) {
            return Err(invalid!(
                "{:?} and {:?} have different spaces, and so cannot share weights; set groups to auto, or name \
                 them apart",
                first.name,
                members[odd].name
            ));
        }
        let digits = match agents.len() {
            1 => Vec::new(),
            count @ ..=BASE => vec![count],
            count => vec![BASE, count.div_ceil(BASE)],
        };
        let numbers = digits.iter().map(|&values| Space::discrete(values));
        let added = numbers.chain(has_state.then(|| state_space(team)));
        let Spaces { observation, action, .. } = first.layout.spaces().clone();
        // The agent's own parts keep their names.
        let observation = match observation {
            Space::Dict(own) => {
                let named = added.map(|part| (Key::Text("team".into()), part));
                Space::Dict(own.into_iter().chain(named).collect())
            }
            Space::Tuple(own) => Space::Tuple(own.into_iter().chain(added).collect()),
            leaf @ Space::Leaf(_) => Space::Tuple([leaf].into_iter().chain(added).collect()),
        };
        Ok(Self {
            layout: Layout::new(Spaces::new(observation, action))?,
            agents,
            digits,
            has_state,
        })
    }

    /// Its first agent, whose name it goes by.
    pub fn first<'a>(&self, team: &'a Layout) -> &'a Member {
        &team.members()[self.agents[0]]
    }

    /// The leaves of a row's space that actors may see, which are all before the state.
    pub fn leaves_before_state(&self, team: &Layout) -> usize {
        let own = self.first(team).layout.spaces().observation.leaves("");
        own.map_or(0, |leaves| leaves.len()) + self.digits.len()
    }

    /// The columns that tell the agent at this `place` in the group who it is.
    pub fn identity(&self, place: usize) -> impl Iterator<Item = f64> {
        [place % BASE, place / BASE].into_iter().take(self.digits.len()).map(|x| (x + 1) as f64)
    }

    /// Writes a row of `out` for the agent at this `place` in the group, from a row of the `team`.
    pub fn write(
        &self,
        team: &Layout,
        place: usize,
        (vector, pixels, mask): (&[f64], &[u8], &[bool]),
        out: &mut Observations,
        row: usize,
    ) {
        let (member, out) = (&team.members()[self.agents[place]], out.row_mut(row));
        let (own, rest) = out.0.split_at_mut(member.vector.len());
        let (identity, state) = rest.split_at_mut(self.digits.len());
        own.copy_from_slice(&vector[member.vector.clone()]);
        identity.iter_mut().zip(self.identity(place)).for_each(|(out, digit)| *out = digit);
        let (own, images) = out.1.split_at_mut(member.pixels.len());
        own.copy_from_slice(&pixels[member.pixels.clone()]);
        out.2.copy_from_slice(&mask[member.mask.clone()]);
        if !self.has_state {
            return;
        }
        state.copy_from_slice(&vector[vector.len() - state.len()..]);
        images.copy_from_slice(&pixels[pixels.len() - images.len()..]);
        if team.state_shape().is_some() {
            return;
        }
        // One that is leaving continues only in its own row. The others see the state that they will next act in.
        for other in team.members().iter().filter(|other| other.is_leaving(vector)) {
            let is_own = std::ptr::eq(other, member);
            other.presence.inspect(|&flag| state[flag] = is_own.into());
            if !is_own {
                state[other.vector.clone()].fill(0.0);
                images[other.pixels.clone()].fill(0);
            }
        }
    }
}

fn have_same_spaces(a: &Member, b: &Member) -> bool {
    a.layout.spaces().matches(b.layout.spaces())
}

/// A space whose values are laid out as the end of a `team`'s row is.
fn state_space(team: &Layout) -> Space {
    let (spaces, agents) = (team.spaces(), team.members().len());
    spaces.state().cloned().unwrap_or_else(|| {
        let flags = (agents > 1).then(|| Space::multi_binary(agents));
        Space::Tuple([spaces.observation.clone()].into_iter().chain(flags).collect())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Observation;

    fn team(agents: &[(&str, usize)]) -> Layout {
        let spaces = |width| Spaces::new(Space::unbounded(width), Space::discrete(2));
        Layout::new(Spaces::team(agents.iter().map(|&(name, width)| (name, spaces(width)))))
            .unwrap()
    }

    #[test]
    fn agents_are_grouped_by_their_spaces_or_their_names() {
        let team = team(&[("red_0", 1), ("scout", 2), ("red_1", 1), ("blue", 1)]);
        assert_eq!(Group::by_spaces(&team), [vec![0, 2, 3], vec![1]]);
        let named = |patterns: &[&str]| {
            let patterns: Vec<_> = patterns.iter().map(|&own| own.to_owned()).collect();
            Group::by_names(&team, &patterns).map_err(|error| error.to_string())
        };
        assert_eq!(named(&["red*"]).unwrap(), [vec![0, 2], vec![1], vec![3]]);
        assert_eq!(named(&["blue | red_1"]).unwrap(), [vec![2, 3], vec![0], vec![1]]);
        assert_eq!(named(&[]).unwrap().len(), 4);
        assert!(named(&["red*|green"]).unwrap_err().contains("\"green\""));
        assert!(named(&["red*", "red_1"]).unwrap_err().contains("in both"));
        assert!(Group::new(&team, vec![0, 1], false).is_err());
    }

    #[test]
    fn a_row_holds_the_observation_the_number_and_then_the_state() {
        let team = team(&[("a", 1), ("b", 2), ("c", 1)]);
        let obs = Observation::team([[5.0].into(), Observation::default(), [7.0].into()]);
        let mut all = Observations::new(team.shape(), 1);
        team.encode(&obs, false, &mut all, 0).unwrap();
        let group = Group::new(&team, vec![0, 2], true).unwrap();
        let mut out = Observations::new(group.layout.shape(), 1);
        group.write(&team, 1, all.row(0), &mut out, 0);
        assert_eq!(out.vector, [7.0, 2.0, 5.0, 0.0, 0.0, 7.0, 1.0, 0.0, 1.0]);
        assert_eq!(group.leaves_before_state(&team), 2);
    }

    #[test]
    fn every_agent_of_a_large_group_has_a_number_of_its_own() {
        let names: Vec<_> = (0..300).map(|agent| agent.to_string()).collect();
        let team = team(&names.iter().map(|name| (&name[..], 1)).collect::<Vec<_>>());
        let group = Group::new(&team, (0..300).collect(), false).unwrap();
        assert_eq!(group.layout.choices(), [(1, 32), (2, 10)]);
        let number = |place| group.identity(place).map(|digit| digit as u8).collect::<Vec<_>>();
        assert_eq!((0..300).map(number).collect::<std::collections::HashSet<_>>().len(), 300);
    }
}
