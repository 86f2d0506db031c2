"""`encoders`: its forms, its sets of entities, its refusals, its summary and its exports."""

import runpy

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from envs import UNIT
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector.utils import batch_space, create_empty_array, iterate
from kestrel_rl import nn
from test_export import Exports, agent_for, check

IMAGE = spaces.Box(0, 255, (11, 14, 3), np.uint8)
THINGS = spaces.Box(-5, 5, (6, 3))
SET = spaces.Dict(things=THINGS, visible=spaces.MultiBinary(6))
BLOCK = nn.Residual([nn.LayerNorm(), nn.Attention(2)])
ITEM = spaces.Dict(kind=spaces.Discrete(3, start=1), place=spaces.Box(-1, 1, (2,)))


def made(space, encoders=None, algorithm="ppo", **settings):
    return kr.make(algorithm, kr.Spaces(space, UNIT), encoders=encoders, **settings)


def over_set(pool):
    return {"things": [nn.Mask("visible"), nn.Dense(8), nn.Tanh(), BLOCK, pool]}


class Shown(gym.Env):
    """Pays for an action near the `answer` to its observation, in episodes of one step."""

    action_space = UNIT

    def __init__(self, space, answer=lambda obs: 0, draw=None):
        self.observation_space, self.answer, self.draw = space, answer, draw

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        self.obs = self.draw(self.np_random) if self.draw else self.observation_space.sample()
        return self.obs, {}

    def step(self, action):
        return self.obs, -abs(float(action[0]) - self.answer(self.obs)), True, False, {}


HALVING = nn.Conv2d(4, 3, stride=2, padding=1)
EXPORTED = {
    "conv2d": (
        IMAGE,
        [
            nn.Conv2d(4, (2, 3), stride=(1, 2), padding=(2, 1), dilation=(3, 1)),
            nn.BatchNorm(),
            nn.GELU(),
        ],
    ),
    "pools": (IMAGE, [nn.MaxPool2d(3, 2, 1), nn.AvgPool2d((3, 2), 1, 1), nn.LayerNorm()]),
    "shortcut": (IMAGE, [nn.Residual([HALVING, nn.ReLU()], shortcut=HALVING), nn.GlobalAvgPool()]),
    "pixels attend": (IMAGE, [HALVING, BLOCK, nn.Flatten(), nn.Dense(5)]),
    "planes": (spaces.Box(-1, 1, (2, 5, 6)), [nn.Conv2d(3, 2), nn.GlobalSumPool()]),
    "floats": (spaces.Box(0, 1, (12, 13, 2)), [HALVING, nn.GlobalMaxPool()]),
    "rays": (
        spaces.Box(0, 9, (13,)),
        [nn.Conv1d(3, 3, stride=2, padding=1, dilation=2), nn.MaxPool1d(2)],
    ),
    "turned": (THINGS, [nn.Transpose(), nn.Conv1d(3, 2), nn.AvgPool1d(2), nn.Dense(4)]),
    "code": (spaces.Discrete(40, start=-3), [nn.Embedding(5)]),
    "codes": (spaces.MultiDiscrete([5, 7, 2]), [nn.Embedding(4), BLOCK]),
    "grid": (spaces.Box(0, 9, (5, 4, 2), np.uint8), [nn.Embedding(3), nn.Conv2d(4, 2)]),
    "few codes": (spaces.Box(-2, 9, (5, 4), np.int32), [nn.Embedding(3, count=6), nn.Conv2d(4, 2)]),
    "whole": (spaces.Dict(a=spaces.Discrete(3), b=THINGS), [nn.Dense(5), nn.Dropout(0.5)]),
    "max": (SET, over_set(nn.GlobalMaxPool())),
    "mean": (SET, over_set(nn.GlobalAvgPool())),
    "sum": (SET, over_set(nn.GlobalSumPool())),
    "padded codes": (
        spaces.MultiDiscrete([3] * 4),
        [nn.Mask(column=0), nn.Embedding(4), BLOCK, nn.GlobalAvgPool(), nn.Dense(3)],
    ),
    "beside": (
        spaces.Dict(a=IMAGE, b=THINGS, c=IMAGE, d=UNIT),
        {"b": [nn.Dense(2)], "c": [HALVING]},
    ),
}


@pytest.mark.parametrize("case", EXPORTED)
def test_an_export_acts_alike(case, tmp_path):
    space, encoders = EXPORTED[case]
    _, actions = check(agent_for("td3", space, UNIT, encoders=encoders), tmp_path)
    assert np.std(actions[""]) > 1e-3


@pytest.mark.parametrize(
    "settings",
    [
        {"cnn": "impala", "features_dim": 8},
        {"share_features_extractor": False, "features_dim": 8},
        {"encoders": {"a": [HALVING]}, "recurrent": "gru", "memory_size": 4},
    ],
)
def test_an_export_of_other_encoders_acts_alike(settings, tmp_path):
    check(agent_for("ppo", spaces.Dict(a=IMAGE, b=UNIT), UNIT, **settings), tmp_path)


@pytest.mark.parametrize("pool", [nn.GlobalMaxPool(), nn.GlobalAvgPool(), nn.GlobalSumPool()])
def test_order_and_padding_change_no_result(pool):
    def draw(random):
        # Each place has other statistics, which a normalizer of each column would learn.
        things = random.normal(np.arange(6)[:, None], 1, (6, 3)).astype(np.float32)
        return {"things": things, "visible": random.integers(2, size=6).astype(np.int8)}

    agent = kr.PPO(Shown(SET, draw=draw), encoders=over_set(pool), n_steps=64).learn(256)
    random = np.random.default_rng(0)
    for obs in (draw(random) for _ in range(10)):
        order, is_there = random.permutation(6), obs["visible"][:, None] == 1
        other = {"things": np.where(is_there, obs["things"], 1e30), "visible": obs["visible"]}
        features = [
            agent.inspect(own)["features"] for own in [obs, {k: v[order] for k, v in other.items()}]
        ]
        np.testing.assert_allclose(*features, atol=1e-5)
        changed = agent.inspect(obs | {"visible": 1 - obs["visible"]})["features"]
        assert np.abs(changed - features[0]).max() > 0.01


def test_padding_is_left_out_of_the_statistics_and_of_what_is_learned():
    def trained(padding):
        def draw(random):
            visible = random.integers(2, size=6).astype(np.int8)
            things = np.where(visible[:, None], random.normal([10, 0, -3], 1, (6, 3)), padding)
            return {"things": things.astype(np.float32), "visible": visible}

        layers = [nn.Mask("visible"), nn.Dense(4), nn.BatchNorm(), BLOCK, nn.GlobalMaxPool()]
        settings = {"encoders": {"things": layers}, "learning_starts": 200, "batch_size": 8}
        return kr.TD3(Shown(SET, draw=draw), net_arch=[8], **settings).learn(250).parameters()

    zeros, other = trained(0), trained(1e6)
    np.testing.assert_allclose(zeros["obs_normalizer.mean"], [10, 0, -3], atol=0.15)
    assert all(np.array_equal(zeros[name], other[name]) for name in zeros)


def test_a_sequence_is_learned_from_without_any_setting():
    space = spaces.Sequence(spaces.Box(-1, 1, (1,)), stack=True)
    space.max_length = 8

    def draw(random):
        return random.uniform(-1, 1, (random.integers(1, 5), 1)).astype(np.float32)

    agent = kr.PPO(Shown(space, np.max, draw), n_steps=256, learning_rate=1e-3).learn(5000)
    each = [draw(np.random.default_rng(seed)) for seed in range(100)]
    errors = agent.predict(each)[0][:, 0] - [own.max() for own in each]
    # The best constant is 0.4 off, and the mean of the items about 0.3.
    assert np.abs(errors).mean() < 0.2


@pytest.mark.parametrize("stack", [False, True])
@pytest.mark.parametrize("item", [ITEM, spaces.Discrete(4), spaces.Tuple([UNIT, UNIT])])
def test_a_sequence_of_any_items_acts_alike_alone_in_a_batch_and_exported(item, stack, tmp_path):
    space = spaces.Dict(items=spaces.Sequence(item, stack=stack), own=UNIT)
    agent = kr.PPO(lambda: Shown(space), n_envs=2, n_steps=32).learn(64)
    assert agent.observation_space == space
    each = [space.sample(mask={"items": (count, None), "own": None}) for count in [1, 1, 2, 2, 5]]
    each[0]["items"] = create_empty_array(item, 0) if stack else ()
    alone = np.array([agent.predict(obs)[0] for obs in each])
    assert len(np.unique(alone)) == len(each)
    batch = {"items": tuple(obs["items"] for obs in each), "own": [obs["own"] for obs in each]}
    exports = Exports(agent, tmp_path)
    for actions in [agent.predict(each), agent.predict(batch), exports.predict(batch)]:
        np.testing.assert_allclose(actions[0], alone, atol=1e-6)
    rows = np.zeros((len(each), 64, spaces.flatdim(item) + 1))
    for own, obs in zip(rows, each, strict=True):
        items = iterate(batch_space(item), obs["items"]) if stack else obs["items"]
        for row, one in zip(own, items, strict=False):
            row[:] = [*spaces.flatten(item, one), 1]
    inputs = {port.name: port.type for port in exports.session.get_inputs()}
    rows = rows.astype(np.float32 if "float)" in inputs["items"] else np.float64)
    given = exports.run({"items": rows, "own": np.array(batch["own"])})["action"]
    np.testing.assert_allclose(given, alone, atol=1e-6)

    seen = []
    kr.evaluate(
        lambda obs: seen.append(obs) or [0.0], Shown(space, draw=lambda _: each[4]), episodes=1
    )
    assert data_equivalence(seen[0], each[4])


def test_a_sequence_that_is_too_long_is_refused_with_a_remedy_that_works():
    space, items = spaces.Sequence(UNIT), [np.float32([0.5])] * 65
    agent = made(space)
    with pytest.raises(kr.InputError, match=r"has 65 items, and the limit is 64.*init_from"):
        agent.predict(items)
    with pytest.raises(kr.InputError, match="give a sequence of its space's items"):
        agent.predict([[1, 2, 3]])
    space.max_length = 100
    longer = made(space, init_from=agent)
    assert longer.predict(items)[0] == pytest.approx(agent.predict(items[:1])[0], abs=1e-6)


def test_each_way_to_write_layers_gives_the_same_network(kestrel, tmp_path):
    (tmp_path / "own.toml").write_text(
        'encoders = [\n  { Type = "Conv2D", channels = 4, kernel_size = [3, 2] },  # edges\n\n'
        '  "ReLU", { type = "residual", layers = ["tanh"] }, "GlobalMaxPool",\n]\n'
    )
    layers = [nn.Conv2d(4, (3, 2)), nn.ReLU(), nn.Residual([nn.Tanh()]), nn.GlobalMaxPool()]
    agent = kr.DQN("CatchPixels-v0", preset=None, encoders=layers)
    assert (
        kr.DQN("CatchPixels-v0", config=tmp_path / "own.toml").config["encoders"]
        == agent.config["encoders"]
    )
    kestrel("train dqn CatchPixels-v0 --preset none --config own.toml --steps 10 --out run")
    for subject in ["run", "dqn CatchPixels-v0 --preset none --config run/config.toml"]:
        assert kestrel(f"summary {subject}") == agent.summary() + "\n"
    assert "give ALGO ENV" in kestrel("summary ppo", status=2)


def test_parts_are_named_as_tables_name_them(tmp_path):
    space = spaces.Dict(arm=spaces.Dict(joints=UNIT, type=UNIT), type=UNIT)
    (tmp_path / "own.toml").write_text('[encoders]\narm.joints = ["tanh"]\ntype = ["relu"]\n')
    agent = kr.PPO(kr.Spaces(space, UNIT), config=tmp_path / "own.toml", normalize_obs=False)
    features = agent.inspect({"arm": {"joints": [1], "type": [2]}, "type": [-3]})["features"]
    np.testing.assert_allclose(features, [2, np.tanh(1), 0], atol=1e-6)


@pytest.mark.parametrize("algorithm", ["ppo", "sac", "rainbow", "curl", "option-critic"])
def test_a_summary_counts_every_parameter_once(algorithm):
    space = spaces.Dict(a=IMAGE, b=THINGS, c=IMAGE)
    encoders = {"a": [HALVING, nn.GlobalMaxPool()], "b": [nn.Dense(4), BLOCK]}
    memory = {} if algorithm == "curl" else {"recurrent": "lstm"}
    agent = kr.make(algorithm, kr.Spaces(space, spaces.Discrete(3)), encoders=encoders, **memory)
    count = sum(own.size for name, own in agent.parameters().items() if "normalizer" not in name)
    assert agent.summary().endswith(f"\n{count:,} parameters")
    assert "conv 3x3, stride 2, padding 1" in agent.summary()


@pytest.mark.parametrize(
    ("space", "encoders", "cause"),
    [
        (
            IMAGE,
            [HALVING, nn.Conv2d(4, 7)],
            r"layer 2 \(conv2d\) takes 7x7 pixels at least, but gets 6x7 with 4",
        ),
        (
            IMAGE,
            [nn.Residual([HALVING])],
            r"layer 1 \(residual\) adds 6x7 with 4 channels to 11x14 with 3",
        ),
        (
            IMAGE,
            [nn.Residual([nn.ReLU(), nn.Dense(3)])],
            r"within it layer 2 \(dense\).*put flatten",
        ),
        (IMAGE, [nn.Conv2d(4, 3, stride=0)], "has a stride of 0"),
        (IMAGE, [nn.Conv2d(2**40, 3)], "over 67108864 values"),
        (IMAGE, [nn.Conv2d(4, 3, padding=4096)], "lower its padding"),
        (IMAGE, [nn.Conv2d(4, 3, padding="same")], "half of an odd kernel"),
        (IMAGE, [nn.Conv1d(4, 3)], "use its 2d form"),
        (IMAGE, [nn.MaxPool2d(2, padding=2)], "over half its kernel"),
        (IMAGE, [nn.ReLU], r"call it, as ReLU\(\)"),
        (IMAGE, ["rleu"], 'is "rleu", which is no layer.*relu'),
        (IMAGE, [{"type": "dense", "unit": 3}], 'has no key "unit"; it has units'),
        (IMAGE, [{"type": "relu", "inplace": True}], "it has none"),
        (IMAGE, [64, 64], "layer 1 is 64; use a word"),
        (
            IMAGE,
            {"camera": [nn.ReLU()]},
            "the observation is one array; give its layers as one list",
        ),
        (IMAGE, [nn.Dropout(0.1)], "ppo takes no dropout in encoders"),
        (IMAGE, [nn.BatchNorm()], "ppo takes no batch_norm in encoders"),
        (THINGS, [nn.Attention(2)], "takes features that its 2 heads divide, but gets 6 rows of 3"),
        (THINGS, [nn.Embedding(2)], "takes whole numbers"),
        (THINGS, [nn.Mask(column=3), nn.GlobalMaxPool()], "count columns from 0"),
        (THINGS, [nn.Dense(2**20)] * 3, "lower the sizes in encoders"),
        (
            spaces.Discrete(9),
            [nn.Embedding(2, count=8)],
            "has 8 codes from 0, but the space has 0 to 8",
        ),
        (SET, {"thing": [nn.ReLU()]}, "no part of the observation; use things or visible"),
        (SET, {"things": [nn.Mask("visible"), nn.Dense(2)]}, "end them with a global pooling"),
        (SET, {"things": [nn.Mask("visible"), nn.Flatten()]}, "end the set with a global pooling"),
        (SET, {"things": [nn.Mask("seen")]}, 'the mask "seen", which is no other array'),
        (SET, {"things": [nn.ReLU(), nn.Mask("visible")]}, "must come first"),
        (spaces.Dict(a=THINGS, b=UNIT), {"a": [nn.Mask("b")]}, "a flag for each of 6 rows"),
        (spaces.Dict(a=IMAGE, b=UNIT), [nn.Dense(2)], "give each its layers by its own name"),
        (SET, over_set(nn.GlobalMaxPool()) | {"visible": []}, "holds another part's mask"),
        (IMAGE, "impala", "set cnn to impala"),
        (spaces.Sequence(spaces.Discrete(3)), [nn.Embedding(2)], "a dense layer embeds them"),
        (spaces.Dict(a=SET), {"a": [], "a.things": []}, "which lies within it"),
    ],
)
def test_what_does_not_fit_is_refused_with_its_layer(space, encoders, cause):
    with pytest.raises(kr.InputError, match=cause):
        made(space, encoders)


@pytest.mark.parametrize(
    ("space", "settings"),
    [
        (IMAGE, {"encoders": [HALVING], "cnn": "small"}),
        (IMAGE, {"encoders": [HALVING], "features_dim": 7}),
        (THINGS, {"share_features_extractor": False}),
        (THINGS, {"algorithm": "sac", "augment": True}),
        (IMAGE, {"algorithm": "sac", "augment": True, "encoders": [nn.Embedding(2)]}),
    ],
)
def test_a_setting_without_effect_is_refused(space, settings):
    with pytest.raises(kr.InputError, match="would have no effect"):
        made(space, **settings)


def test_a_code_beyond_the_embedding_is_warned_of():
    env = Shown(spaces.Box(0, 255, (3, 3), np.uint8))
    with pytest.warns(kr.KestrelWarning, match="none of its embedding's 11 codes"):
        kr.PPO(env, encoders=[nn.Embedding(2, count=11)], n_steps=32).learn(32)


def test_an_actor_sees_no_part_that_is_for_critics_whatever_its_layers(tmp_path):
    space, encoders = spaces.Dict(own=UNIT, **SET.spaces), over_set(nn.GlobalMaxPool())
    with pytest.raises(kr.InputError, match="hide all of that, or none"):
        made(space, encoders, critic_only=["visible"])
    for shares in [True, False]:
        settings = {"critic_only": ["things", "visible"], "share_features_extractor": shares}
        agent = agent_for("ppo", space, UNIT, encoders=encoders, **settings)
        check(agent, tmp_path, hidden=("things", "visible"))
        each = [agent.inspect(space.sample() | {"own": [0.5]}) for _ in range(5)]
        assert (
            len({float(own["mean"][0]) for own in each}) == 1 < len({own["value"] for own in each})
        )


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
def test_each_agent_of_a_team_gets_the_layers(algorithm, tmp_path):
    settings = {"n_steps": 16} if algorithm == "mappo" else {"learning_starts": 50, "batch_size": 8}
    agent = kr.make(algorithm, "Navigation-v0", encoders=[nn.Dense(5), nn.Tanh()], **settings)
    before = agent.parameters()
    after = agent.learn(300).parameters()
    names = [name for name in before if ".parts." in name]
    assert len(names) == (2 if algorithm == "mappo" else 6)
    assert not any(np.array_equal(before[name], after[name]) for name in names)
    agent.export(tmp_path / "policy.py")
    obs = {
        name: np.float32(np.linspace(-1, i, 14)) for i, name in enumerate(agent.observation_space)
    }
    exported, _ = runpy.run_path(str(tmp_path / "policy.py"))["predict"](obs)
    for name, action in agent.predict(obs)[0].items():
        np.testing.assert_allclose(exported[name], action, atol=1e-5)


@pytest.mark.parametrize(
    "space",
    [
        spaces.MultiDiscrete([3] * 4),
        spaces.MultiDiscrete([4] * 4, start=[-1] * 4),
        spaces.Box(-1, 2, (4,), np.int64),
    ],
)
def test_a_code_of_0_is_padding_under_a_mask(space):
    agent = made(space, [nn.Mask(column=0), nn.Embedding(3), nn.GlobalSumPool()])
    empty, one, two = agent.inspect([[0, 0, 0, 0], [0, 2, 0, 0], [2, 0, 0, 2]])["features"]
    assert not empty.any() and one.all()
    np.testing.assert_allclose(two, 2 * one)


def test_shifts_leave_a_table_of_bytes_alone():
    space = spaces.Dict(camera=IMAGE, table=spaces.Box(0, 10, (6, 3), np.uint8))
    obs = {"camera": IMAGE.sample(), "table": np.uint8([[1, 0, 10]] * 6)}
    settings = {"learning_starts": 10, "batch_size": 4, "augment": True, "features_dim": 4}
    encoders = {"table": [nn.Mask(column=0), nn.BatchNorm(), nn.GlobalMaxPool()]}
    agent = kr.TD3(Shown(space, draw=lambda _: obs), encoders=encoders, net_arch=[4], **settings)
    mean = agent.learn(100).parameters()["encoder.parts.0.0.norm.0.running_mean"]
    np.testing.assert_allclose(mean, [0.1, 0, 1], atol=1e-3)


def test_pytorchs_order_of_arguments_is_refused():
    for layer, sizes in [(nn.Conv2d, (3, 32, 8)), (nn.Dense, (4, 8)), (nn.LayerNorm, (64,))]:
        with pytest.raises(TypeError, match=rf"write nn.{layer.__name__}\(.*without the size"):
            layer(*sizes)


def test_a_tuples_part_is_named_by_its_place():
    agent = made(spaces.Tuple([UNIT, spaces.Discrete(9)]), {1: [nn.Embedding(2)]})
    assert "embedding of 9 codes" in agent.summary()


def test_a_clone_with_dropout_goes_on_without_it():
    clone = made(THINGS, [nn.Dense(3), nn.Dropout(0.1), nn.Dense(2)], "bc")
    with pytest.raises(kr.InputError, match=r"takes no dropout.*leave that out"):
        made(THINGS, algorithm="ppo", init_from=clone, encoders=clone.config["encoders"])
    obs, agent = THINGS.sample(), made(THINGS, [nn.Dense(3), nn.Dense(2)], init_from=clone)
    assert agent.predict(obs)[0] == pytest.approx(clone.predict(obs)[0], abs=1e-6)
