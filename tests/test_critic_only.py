"""Critics that see more than their actor, alone and in MAPPO."""

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from envs import UNIT, small
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary
from pettingzoo import ParallelEnv


class Luck(gym.Env):
    """It pays for following `cue`, and ten times `hidden.luck` whatever is done."""

    observation_space = Dict(cue=UNIT, hidden=Dict(luck=UNIT, mass=Discrete(2)), other=UNIT)
    action_space = UNIT

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.luck = self.np_random.choice([-1.0, 1.0], 2)
        return seen(self.cue, self.luck), {}

    def step(self, action):
        return seen(0, 0), self.cue * action[0] + 10 * self.luck, True, False, {}


def seen(cue, luck):
    return {"cue": [cue], "hidden": {"luck": [luck], "mass": int(luck > 0)}, "other": [0.0]}


@pytest.mark.parametrize("recurrent", ["none", "gru"])
@pytest.mark.parametrize("algorithm", ["ppo", "sac", "td3"])
def test_the_critic_uses_what_the_actor_cannot_see(algorithm, recurrent):
    agent = small(algorithm, Luck, critic_only="hidden", recurrent=recurrent)
    agent.learn(4000 if algorithm == "ppo" else 1200)
    (lucky, state), (unlucky, same) = (agent.predict(seen(1, luck)) for luck in [1, -1])
    assert lucky == unlucky and np.array_equal(state, same)
    assert lucky[0] > 0.3 > -0.3 > agent.predict(seen(-1, 1))[0][0]
    high, low = (agent.inspect(seen(1, luck))["value"] for luck in [1, -1])
    assert high - low == pytest.approx(20, abs=2)


def test_what_cannot_be_hidden_is_refused():
    masked = kr.Spaces(Dict(x=UNIT, action_mask=MultiBinary(2)), Discrete(2))
    for algorithm, env, names, cause in [
        ("ppo", Luck, ["hidden.lucky"], "use cue, hidden.luck, hidden.mass or other"),
        ("ppo", Luck, ["cue", "hidden", "other"], "nothing to see"),
        ("ppo", "CartPole-v1", ["0"], "one array; make it a Dict"),
        ("ppo", masked, ["action_mask"], "the actor needs action_mask"),
        ("dqn", masked, ["x"], "which dqn lacks; use ppo or sac"),
        ("grac", Luck, ["hidden"], "which grac lacks"),
        ("mappo", "Navigation-v0", [], "add team_state to critic_only, or use ppo"),
        ("bc", masked, ["x"], "which bc lacks"),
        ("maddpg", "Navigation-v0", ["team_state"], "which maddpg lacks"),
    ]:
        with pytest.raises(kr.InputError, match=cause):
            kr.make(algorithm, env, critic_only=names)
    assert kr.PPO(Luck, critic_only=["hidden.luck"]).predict(seen(0, 0))[0].shape == (1,)


class Secret(ParallelEnv):
    """Both are paid ten times a secret, which only `spy` sees."""

    possible_agents = ("blind", "spy")

    def observation_space(self, agent):
        return UNIT

    def action_space(self, agent):
        return Discrete(2)

    def show(self):
        return {"blind": [0.0], "spy": [self.secret]}

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents, self.secret = list(self.possible_agents), self.rng.choice([-1.0, 1.0])
        return self.show(), {}

    def step(self, actions):
        self.agents = []
        each = [dict.fromkeys(actions, own) for own in [10 * self.secret, True, False, {}]]
        return self.show(), *each


def test_the_critic_of_mappo_sees_all_observations_and_that_of_ppo_does_not():
    for algorithm, gap in [("mappo", 20), ("ppo", 0)]:
        agent = small(algorithm, Secret, n_envs=1).learn(1500)
        high, low = (agent.inspect({"blind": [0.0], "spy": [x]})["blind"] for x in [1.0, -1.0])
        assert high["value"] - low["value"] == pytest.approx(gap, abs=1)
        assert np.array_equal(high["probs"], low["probs"])


class InState(Secret):
    """Only `state()` has the secret."""

    def show(self):
        return dict.fromkeys(self.possible_agents, (0.0,))

    def state(self):
        return np.array([self.secret, 0.0])


class InDeclaredState(InState):
    state_space = Dict(secret=Box(-1, 1, (2,)), map=Box(0, 255, (4, 4), np.uint8))

    def state(self):
        return {"secret": super().state(), "map": np.zeros((4, 4), np.uint8)}


@pytest.mark.parametrize("env", [InState, InDeclaredState])
def test_the_critic_of_mappo_takes_the_environments_state(env, tmp_path):
    def value_loss(agent):
        return [row["train/value_loss"] for row in agent.history if "train/value_loss" in row][-1]

    mappo, ppo = (
        small(name, env, n_envs=1, log_every=200).learn(1500) for name in ["mappo", "ppo"]
    )
    assert value_loss(mappo) < 0.02 * value_loss(ppo)
    mappo.save_policy(tmp_path / "policy")
    policy = kr.Policy.load(tmp_path / "policy")
    assert policy.evaluate(4, env) == mappo.evaluate(4)
    obs = {"blind": [0.0]}
    assert list(policy.predict(obs)[0]) == ["blind"]
    with pytest.raises(kr.InputError, match=r"state\(\), which this step lacks.*kr.Spaces"):
        mappo.observe(obs, {"blind": 0}, {"blind": 0.0}, obs, True, False)


def test_a_state_that_is_not_always_there():
    class Gone(InState):
        def state(self):
            return np.array([self.secret, len(self.agents[0])])

    class Broken(InDeclaredState):
        def state(self):
            raise KeyError("walker")

    assert small("mappo", Gone, n_envs=1).learn(130).updates > 0
    assert small("mappo", "pz:classic/rps-v2", n_envs=1).learn(130).updates > 0
    with pytest.raises(kr.InputError, match=r"failed with KeyError.*use ppo"):
        small("mappo", Broken, n_envs=1).learn(1)
    assert small("ppo", Broken).learn(130).updates > 0
