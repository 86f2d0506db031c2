"""Every space of a fixed size, as observation and as action."""

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from envs import ALGORITHMS, CONTINUOUS, DISCRETE, REPLAY, UNIT, Bandit, action_space, small
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

BOXES = [
    Box(-1, 1, (2,), np.float64),
    Box(0.1, 0.7, (5, 5)),
    Box(0.1, 0.7, (2,), np.float16),
    Box(-2, 3, ()),
    Box(-3, 4, (2, 1), np.int8),
    Box(0, 255, (3, 2), np.uint8),
    Box(np.float32([1, 2]), np.float32([1, 3])),
    Dict(a=UNIT, b=Tuple([Box(0, 9, (2,))])),
]
OTHERS = [
    Discrete(1),
    Discrete(3, start=-1),
    MultiDiscrete([[2], [2]]),
    MultiDiscrete([3, 4], np.int32, start=[-5, 10]),
    MultiBinary(3),
    MultiBinary([2, 2]),
    Box(0, 1, (2, 2), bool),
    Box(0, np.inf, (2,)),
    Dict({"z": Dict({7: Discrete(2)}), "a": Tuple([UNIT, MultiBinary(1), Discrete(4, start=2)])}),
]


@pytest.mark.parametrize(
    ("algorithm", "space"),
    [(name, s) for name in ["vpg", "a2c", "ppo", "impala"] for s in BOXES + OTHERS]
    + [(name, s) for name in ["td3", "sac", "grac"] for s in BOXES],
    ids=str,
)
def test_values_keep_their_shape_type_and_bounds(algorithm, space, tmp_path):
    small(algorithm, Bandit(space, observation_space=space)).learn(260).save(tmp_path / "agent")
    policy = kr.Policy.load(tmp_path / "agent")
    assert policy.observation_space == policy.action_space == space

    samples = [space.sample() for _ in range(3)]
    batch = concatenate(space, samples, create_empty_array(space, 3))
    actions = iterate(gym.vector.utils.batch_space(space, 3), policy.predict(batch)[0])
    for obs, action in zip(samples, actions, strict=True):
        alone, state = policy.predict(obs)
        assert space.contains(alone) and space.contains(policy.predict(obs, deterministic=False)[0])
        assert state is None
        assert np.array_equal(gym.spaces.flatten(space, alone), gym.spaces.flatten(space, action))


@pytest.mark.parametrize("algorithm", DISCRETE)
def test_offsets_are_learned_and_saved(algorithm, tmp_path):
    space = Discrete(3, start=-1)
    env = Bandit(space, lambda obs, action: float(action == -obs), space)
    small(algorithm, env).learn(3000).save(tmp_path / "agent")
    assert kr.load(tmp_path / "agent").predict([-1, 0, 1])[0].tolist() == [1, 0, -1]


@pytest.mark.parametrize("bound", [np.inf, np.finfo(np.float32).max])
def test_unbounded_actions_are_refused_by_sac_and_learned_by_ppo(bound):
    env = Bandit(Box(-bound, bound, (1,)), lambda obs, action: -abs(action[0] - 2))
    with pytest.raises(kr.InputError, match=r"finite bounds.*use vpg, a2c, ppo or impala"):
        kr.SAC(env)
    assert small("ppo", env).learn(6000).predict([0.0])[0] == pytest.approx(2, abs=0.5)


@pytest.mark.parametrize("algorithm", CONTINUOUS)
def test_lopsided_bounds_are_covered_and_the_best_action_found(algorithm):
    low, high, best = np.float32([0, -5]), np.float32([1, 20]), np.array([0.15, -2])
    env = Bandit(Box(low, high), lambda obs, action: -np.abs((action - best) / (high - low)).sum())
    agent = small(algorithm, env).learn(5000 if algorithm in REPLAY else 30_000)
    early = (np.array(env.actions[:200]) - low) / (high - low)
    assert (early.min(0) < 0.1).all() and (early.max(0) > 0.9).all()
    assert (np.abs(agent.predict([0.0])[0] - best) < 0.12 * (high - low)).all()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_leaf_of_a_nested_observation_reaches_the_network(algorithm):
    inner = Dict(flag=MultiBinary(1), hand=Tuple([Discrete(3), Discrete(2)]))
    space = Dict(inner=inner, x=UNIT, image=Box(0, 255, (2, 2), np.uint8))
    agent = kr.make(algorithm, kr.Spaces(space, action_space(algorithm)))

    def value(flag=0, hand=(0, 0), x=0, pixel=0):
        image = np.uint8([[0, 0], [0, pixel]])
        return agent.inspect({"inner": {"flag": [flag], "hand": hand}, "x": [x], "image": image})[
            "value"
        ]

    changes = [{}, {"flag": 1}, {"hand": (2, 0)}, {"hand": (0, 1)}, {"x": 1}, {"pixel": 9}]
    assert len({value(**change) for change in changes}) == len(changes)


@pytest.mark.parametrize("shape", [(6, 6, 3), (3, 6, 6)])
def test_an_image_is_learned_in_either_order_of_axes(shape):
    class Image(Bandit):
        def reset(self, *, seed=None, options=None):
            gym.Env.reset(self, seed=seed)
            self.obs = np.zeros(shape, np.uint8)
            self.obs[-self.np_random.integers(2)] = 255
            return self.obs, {}

    env = Image(
        Discrete(2), lambda obs, a: float(a == (obs[0].max() > 99)), Box(0, 255, shape, np.uint8)
    )
    assert small("ppo", env).learn(4000).evaluate().mean == 1


def test_blackjack_is_learned():
    assert small("dqn", "Blackjack-v1").learn(10_000).evaluate(2000).mean > -0.17


@pytest.mark.parametrize(
    "space",
    [
        gym.spaces.Text(5),
        gym.spaces.Graph(UNIT, None),
        gym.spaces.OneOf([UNIT]),
    ],
)
def test_spaces_without_a_fixed_size_are_refused_by_name(space):
    with pytest.raises(kr.InputError, match=rf"observation\['part'\].*{type(space).__name__}"):
        kr.PPO(kr.Spaces(Dict(part=space), UNIT))


@pytest.mark.parametrize(
    ("obs", "cause"),
    [
        ({"grid": np.zeros((3, 2)), "day": 0}, r'\["grid"\] has the shape \[3, 2\]'),
        ({"grid": np.full((2, 3), np.nan), "day": 0}, "holds NaN"),
        ({"grid": np.zeros((4, 2, 3)), "day": [0, 1]}, "has the shape"),
        ({"grid": np.zeros((2, 3)), "day": 7}, "holds 7"),
        ({"grid": np.zeros((2, 3)), "day": "1"}, r"\[\"day\"\] is '1'"),
        ({"grid": np.zeros((2, 3))}, 'lacks the key "day"'),
        (np.zeros(7), "but its space is Dict"),
        (None, "is None"),
        ([], "empty"),
    ],
)
def test_an_observation_that_does_not_fit_is_named(obs, cause):
    agent = kr.PPO(kr.Spaces(Dict(grid=Box(0, 1, (2, 3)), day=Discrete(7)), UNIT))
    with pytest.raises(kr.InputError, match=cause):
        agent.predict(obs)


def test_any_memory_layout_or_number_type_reads_the_same():
    agent = kr.SAC(kr.Spaces(Box(-9, 9, (2, 3)), UNIT))
    obs = np.arange(6, dtype=np.float32).reshape(2, 3)
    twins = [
        np.asfortranarray(obs),
        obs.astype(">f8"),
        obs.astype(int),
        obs.tolist(),
        obs.repeat(2, 1)[:, ::2],
    ]
    assert all(agent.predict(twin)[0] == agent.predict(obs)[0] for twin in twins)
