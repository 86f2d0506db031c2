"""Scores teams and games. It runs what `results.jsonl` lacks.

    pip install . -r bench/teams/requirements.txt
    python bench/teams/run.py [PATTERN]

Each run takes one core. To repeat one, delete its line.
"""

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import kestrel_rl as kr
import speed

sys.path.append(str(Path(__file__).parents[1]))
from recorded import Case, Result, arguments, run

RESULTS = Path(__file__).with_name("results.jsonl")
TEAMS = {
    "Navigation-v0": 3_000_000,
    "pz:mpe2.simple_spread_v4": 3_000_000,
    "lbforaging:Foraging-8x8-2p-2f-coop-v3": 1_000_000,
}
# A horizon of half an episode.
SHORT_GAMMAS = dict(zip(TEAMS, [0.92, 0.92, 0.96], strict=True))
GAMES = {"pz:classic/tictactoe-v3": 500_000, "pz:classic/connect_four-v3": 5_000_000}


def trained(env: str, steps: int, seed: int, **own: Any) -> tuple[kr.Agent, Result]:
    start = time.process_time()
    agent = kr.Auto(env, seed=seed, threads=1, **own).learn(steps, progress=True)
    return agent, {"steps": steps, "seconds": time.process_time() - start}


def team(env: str, seed: int, **own: Any) -> Result:
    """`auto` chooses MAPPO for each. Foraging's published returns are sums over the team."""
    agent, result = trained(env, TEAMS[env], seed, **own)
    mean = agent.evaluate(100).mean
    return result | {"return": mean, "team return": mean * len(agent.action_space)}


def game(env: str, seed: int) -> Result:
    """1,000 games as each side, against random play."""
    agent, result = trained(env, GAMES[env], seed)
    results = agent.evaluate(2000).results
    assert results is not None
    for side, own in [("first", results[::2]), ("second", results[1::2])]:
        result |= {f"{side} wins": (own > 0).sum(), f"{side} losses": (own < 0).sum()}
    return result


def cases() -> Iterator[Case]:
    for algorithm in ["ppo", "dqn"]:
        for agents in [3, 30, 300]:
            yield f"scaling {algorithm} agents={agents}", partial(speed.scaling, algorithm, agents)
    yield "speed kestrel", speed.kestrel
    yield "speed sb3", speed.sb3
    for seed in [1, 2, 3]:
        yield from ((f"team {env} seed={seed}", partial(team, env, seed)) for env in TEAMS)
        for env, short in SHORT_GAMMAS.items():
            for gamma in [short, 0.99]:
                yield f"team {env} gamma={gamma} seed={seed}", partial(team, env, seed, gamma=gamma)
        yield from ((f"game {env} seed={seed}", partial(game, env, seed)) for env in GAMES)


if __name__ == "__main__":
    run(cases(), arguments(__doc__).parse_args().pattern, RESULTS)
