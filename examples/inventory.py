"""Ordering three products for a shop: PPO against a tuned base-stock rule, on the same weeks.

The observation is a Dict, the orders are a masked MultiDiscrete, demand varies by weekday, and
costs run into the thousands. Nothing is scaled or wrapped by hand.

    python examples/inventory.py [STEPS]

It leaves the policy in shop_policy.py, which needs only NumPy.
"""

import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
from gymnasium import spaces

CASE = 10  # units
MAX_CASES = 8
SHELF = 120  # units of each product
DAILY_DEMAND = np.array([12.0, 20.0, 28.0])
WEEKDAY_FACTOR = [0.5, 0.6, 0.7, 0.9, 1.5, 2.2, 0.6]
HOLDING_COST, LOST_SALE_COST, DELIVERY_COST = 12.0, 90.0, 150.0
DAYS = 56

Obs = dict[str, Any]


class Shop(gym.Env[Obs, Any]):
    """What is ordered in the morning arrives the next morning. Unmet demand is lost."""

    def __init__(self) -> None:
        self.observation_space = spaces.Dict(
            stock=spaces.Box(0, SHELF, (3,), np.int64), weekday=spaces.Discrete(7)
        )
        self.action_space = spaces.MultiDiscrete([MAX_CASES + 1] * 3)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Obs, Obs]:
        super().reset(seed=seed)
        self.stock, self.day = np.full(3, 30), 0
        return self.observe(), {}

    def observe(self) -> Obs:
        return {"stock": self.stock, "weekday": self.day % 7}

    def action_masks(self) -> Any:
        """For each product, the numbers of cases that are sure to fit on its shelf."""
        return self.stock[:, None] + CASE * np.arange(MAX_CASES + 1) <= SHELF

    def step(self, action: Any) -> tuple[Obs, float, bool, bool, Obs]:
        demand = self.np_random.poisson(DAILY_DEMAND * WEEKDAY_FACTOR[self.day % 7])
        lost, left = np.maximum(demand - self.stock, 0), np.maximum(self.stock - demand, 0)
        self.stock, self.day = left + CASE * action, self.day + 1
        cost = HOLDING_COST * left + LOST_SALE_COST * lost + DELIVERY_COST * (action > 0)
        return self.observe(), -cost.sum(), False, self.day == DAYS, {"lost_sales": lost.sum()}


def base_stock(levels: Sequence[int]) -> Callable[[Obs], Any]:
    """Orders each product up to its level."""
    return lambda obs: np.clip((np.array(levels) - obs["stock"]) // CASE, 0, MAX_CASES)


def tuned_levels() -> list[int]:
    """The best level of each product, on other weeks than those of the comparison."""
    levels = [60, 60, 60]
    best = -np.inf
    for product, level in itertools.product(range(3), range(20, SHELF + 1, 5)):
        tried = [level if i == product else own for i, own in enumerate(levels)]
        score = kr.evaluate(base_stock(tried), Shop, episodes=10, seed=1).mean
        if score > best:
            levels, best = tried, score
    return levels


def main(steps: int = 400_000) -> dict[str, float]:
    levels = tuned_levels()
    rule = kr.evaluate(base_stock(levels), Shop, episodes=100)

    # An order matters for a few days only, so a short horizon learns faster.
    agent = kr.PPO(Shop, gamma=0.8, log_info=["lost_sales"])
    learned = agent.learn(steps, progress=True).evaluate(episodes=100)
    agent.export("shop_policy.py")

    print(f"base stock {levels}: {-rule.mean:,.0f} for {DAYS} days")
    print(f"PPO: {-learned.mean:,.0f}, cheaper in {np.mean(learned.returns > rule.returns):.0%}")
    return {"rule": -rule.mean, "ppo": -learned.mean}


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
