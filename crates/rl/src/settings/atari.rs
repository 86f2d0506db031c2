//! Which ids of environments are Atari games.

/// The games that ale-py also registers outside its namespace, as in `Pong-v4`.
const LEGACY_GAMES: &str = "\
    adventure airraid alien amidar assault asterix asteroids atlantis bankheist battlezone \
    beamrider berzerk bowling boxing breakout carnival centipede choppercommand crazyclimber \
    defender demonattack doubledunk elevatoraction enduro fishingderby freeway frostbite \
    gopher gravitar hero icehockey jamesbond journeyescape kangaroo krull kungfumaster \
    montezumarevenge mspacman namethisgame phoenix pitfall pong pooyan privateeye qbert \
    riverraid roadrunner robotank seaquest skiing solaris spaceinvaders stargunner tennis \
    timepilot tutankham upndown venture videopinball wizardofwor yarsrevenge zaxxon";

/// Whether this is the id of an Atari game: `ALE/Pong-v5`, `PongNoFrameskip-v4`, `Pong-v4` and their kind.
pub fn is_atari(env: &str) -> bool {
    let name = env.to_ascii_lowercase();
    let name = name.strip_prefix("gym:").unwrap_or(&name);
    let (module, id) = name.rsplit_once(':').unwrap_or(("ale_py", name));
    let base = id.strip_suffix("-v0").or(id.strip_suffix("-v4")).unwrap_or(id);
    let game = ["noframeskip", "deterministic", "-ram"]
        .iter()
        .fold(base, |game, variant| game.strip_suffix(variant).unwrap_or(game));
    id.starts_with("ale/")
        || id.contains("noframeskip-v")
        || (module == "ale_py" && LEGACY_GAMES.split(' ').any(|known| known == game))
}

#[cfg(test)]
mod tests {
    use super::is_atari;

    #[test]
    fn atari_ids_are_told_from_others() {
        for id in ["ALE/Pong-v5", "Pong-v4", "gym:mspacman-v0", "ale_py:PongDeterministic-v4"] {
            assert!(is_atari(id), "{id}");
        }
        for id in ["Hopper-v4", "MinAtar/Breakout-v0", "mine:Pong-v0", "Pong-v1", "pz:pong", ""] {
            assert!(!is_atari(id), "{id}");
        }
    }
}
