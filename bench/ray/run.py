"""Measures training on a Ray cluster of several nodes on this host, with the installed package.

    scripts/isolated python bench/ray/run.py [scaling] [saturation] [costs] [loss]

The nodes declare more CPUs than the host has, so only workers that wait can scale here.
"""

import argparse
import os
import secrets
import socket
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import kestrel_rl as kr

WAIT = 0.005
WORKERS = [1, 2, 4, 8, 16, 32, 48]
RATES = ["algorithm", "workers", "steps a second", "against one", "learner's CPU"]


class Waiting(gym.Wrapper[Any, Any, Any, Any]):
    """CartPole as a simulator that takes its time elsewhere."""

    def __init__(self) -> None:
        super().__init__(gym.make("CartPole-v1", disable_env_checker=True))

    def step(self, action: Any) -> Any:
        time.sleep(WAIT)
        return self.env.step(action)


def heading(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def timed(agent: kr.Agent, steps: int) -> dict[str, float]:
    """After half as many steps, which fill the queues. CPU time is the learner's process's."""
    with agent:
        agent.learn(steps // 2)
        before = agent.steps, time.perf_counter(), time.process_time()
        agent.learn(steps)
        after = agent.steps, time.perf_counter(), time.process_time()
        taken, seconds, cpu = (end - start for start, end in zip(before, after, strict=True))
        sizes = [row["ray/bytes_per_step"] for row in agent.history if "ray/bytes_per_step" in row]
        weights = sum(values.nbytes for values in agent.parameters().values())
    return {"rate": taken / seconds, "cpu": cpu / taken, "bytes": sizes[-1], "weights": weights}


def rates(algo: str, counts: list[int], settings: Callable[[int], dict[str, Any]]) -> None:
    """A row for each count of workers, of which the first is 1."""
    for count in counts:
        agent = kr.make(algo, Waiting, n_envs=count, workers=count, ray="auto", **settings(count))
        own = timed(agent, 1280 * count)
        if count == 1:
            one = own["rate"]
        rate, busy = own["rate"], own["rate"] * own["cpu"]
        print(f"| {algo} | {count} | {rate:,.0f} | {rate / one:.2f}x | {busy:.0%} |", flush=True)


def scaling(cluster: Any) -> None:
    heading(*RATES)
    cluster.add_node(num_cpus=WORKERS[-1] // 2)
    cluster.add_node(num_cpus=WORKERS[-1] // 2)
    rates("impala", WORKERS, lambda _: {})
    rates("ppo", [1, 8], lambda _: {"n_steps": 128})
    rates("dqn", [1, 8], lambda _: {"learning_starts": 100})


def saturation(cluster: Any) -> None:
    """An update of a large network for every step, so that the learner is full before the host."""
    heading(*RATES)
    cluster.add_node(num_cpus=16)
    heavy = {"net_arch": [256, 256], "batch_size": 256, "learning_starts": 100, "train_freq": 1}
    heavy |= {"preset": None, "threads": 1}
    rates("dqn", [1, 2, 4, 8, 16], lambda count: heavy | {"gradient_steps": count})


def costs(cluster: Any) -> None:
    heading("run", "bytes a step", "KB of weights", "learner's microseconds a step")
    cluster.add_node(num_cpus=2)
    for algo, env, settings, steps in [
        ("impala", "CartPole-v1", {"n_envs": 2}, 20_000),
        ("impala", "CartPole-v1", {"n_envs": 32}, 300_000),
        ("ppo", "CartPole-v1", {"n_envs": 8, "preset": None}, 98_304),
        ("sac", "Pendulum-v1", {"n_envs": 8}, 10_000),
        ("impala", "PongNoFrameskip-v4", {"n_envs": 8}, 4000),
    ]:
        own = timed(kr.make(algo, env, workers=2, ray="auto", **settings), steps)
        name = f"{algo}, {env}, {settings['n_envs'] // 2} a worker"
        figures = f"{own['bytes']:,.0f} | {own['weights'] / 1e3:,.0f} | {1e6 * own['cpu']:,.0f}"
        print(f"| {name} | {figures} |", flush=True)


def loss(cluster: Any) -> None:
    """IMPALA on CartPole, with two of its four workers lost for good at a fifth of the run."""
    cluster.add_node(num_cpus=2)
    scores = []
    for seed in range(1, 6):
        doomed = [cluster.add_node(num_cpus=2)]

        def remove(event: kr.Event, doomed: list[Any] = doomed) -> None:
            if event.steps >= 100_000 and doomed:
                cluster.remove_node(doomed.pop(), allow_graceful=False)

        agent = kr.IMPALA("CartPole-v1", seed=seed, workers=4, ray="auto")
        with agent, warnings.catch_warnings(record=True) as told:
            warnings.simplefilter("always")
            scores.append(agent.learn(500_000, remove).evaluate(100).mean)
        lost = sum("is lost" in str(warning.message) for warning in told)
        print(f"seed {seed}: {lost} workers lost, return {scores[-1]:.1f}", flush=True)
    print(f"median {statistics.median(scores):.1f}")


def main() -> None:
    parts = {own.__name__: own for own in [scaling, saturation, costs, loss]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(parts)}")
    names = parser.parse_args().parts or list(parts)
    if not set(names) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("run this through scripts/isolated")
    os.environ.update(RAY_AUTH_TOKEN=secrets.token_hex(32), RAY_USAGE_STATS_ENABLED="0")
    os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", KESTREL_RAY_TIMEOUT="300")
    import ray
    from ray.cluster_utils import Cluster

    for name in names:
        head = {"num_cpus": 0, "include_dashboard": False}
        cluster = Cluster(initialize_head=True, connect=True, head_node_args=head)
        parts[name](cluster)
        ray.shutdown()
        cluster.shutdown()


if __name__ == "__main__":
    main()
