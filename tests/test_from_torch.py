"""`nn.from_torch`, against PyTorch itself."""

import importlib
import importlib.util
import os
import types

import kestrel_rl as kr
import numpy as np
import pytest
from envs import UNIT
from gymnasium import spaces
from kestrel_rl import nn
from test_export import check
from test_own_layers import IMAGE, SET, THINGS, Shown

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI") and not importlib.util.find_spec("torch"),
    reason="it needs PyTorch, which is gigabytes: pip install torch",
)
VECTOR = spaces.Box(-3, 9, (12,))


@pytest.fixture
def t():
    """`torch.nn`'s names, with `F` and `Module(forward, **parts)`."""
    torch = importlib.import_module("torch")
    torch.manual_seed(0)
    torch.set_num_threads(1)

    def module(forward, **parts):
        own = type("Own", (torch.nn.Module,), {"forward": forward})()
        for name, part in parts.items():
            own.add_module(name, part)
        return own

    names = vars(torch.nn) | {"Module": module, "F": torch.nn.functional, "torch": torch}
    return types.SimpleNamespace(**names)


def basic_block(t):
    def forward(own, x):
        out = own.main(x)
        out += own.side(x)
        return t.F.relu(out, inplace=True)

    main = [t.Conv2d(3, 8, 3, 2, 1, bias=False), t.BatchNorm2d(8), t.ReLU(inplace=True)]
    side = t.Sequential(t.Conv2d(3, 8, 1, 2), t.BatchNorm2d(8, eps=1e-3, affine=False))
    return t.Module(forward, main=t.Sequential(*main, t.Conv2d(8, 8, 3, padding="same")), side=side)


def asserting(own, x):
    assert x.shape[1:] == (12,)
    return own.last(x)


def transformer(t, **options):
    return t.TransformerEncoderLayer(8, 2, 16, batch_first=True, **options)


MODULES = {
    "linear": (VECTOR, lambda t: t.Linear(12, 3)),
    "mlp": (
        VECTOR,
        lambda t: t.Sequential(
            t.Linear(12, 9, bias=False),
            t.BatchNorm1d(9),
            t.ELU(),
            t.Dropout(),
            t.Linear(9, 7),
            t.LayerNorm(7),
            t.SiLU(),
            t.LeakyReLU(),
            t.GELU(),
            t.Tanh(),
        ),
    ),
    "cnn": (
        IMAGE,
        lambda t: t.Sequential(
            t.Conv2d(3, 5, (3, 2), (1, 2), dilation=(2, 1)),
            t.MaxPool2d(2),
            t.AvgPool2d(3, 1, 1),
            t.Flatten(),
            t.Linear(45, 6),
        ),
    ),
    "pixels": (IMAGE, lambda t: t.Sequential(t.Flatten(), t.Linear(462, 4))),
    "image out": (IMAGE, lambda t: t.Conv2d(3, 2, 5)),
    "planes": (spaces.Box(-4, 4, (2, 5, 6)), lambda t: t.Conv2d(2, 3, 2)),
    "table": (spaces.Box(-4, 4, (5, 6, 2)), lambda t: t.Sequential(t.Flatten(), t.Linear(60, 3))),
    "resnet": (IMAGE, lambda t: t.Sequential(basic_block(t), t.AdaptiveAvgPool2d(1), t.Flatten())),
    "functions": (
        IMAGE,
        lambda t: t.Module(
            lambda own, x: t.F.max_pool2d(own.conv(x).tanh(), 2).view(x.size(0), -1),
            conv=t.Conv2d(3, 4, 3),
        ),
    ),
    "rays": (
        VECTOR,
        lambda t: t.Module(
            lambda own, x: own.all(x.unsqueeze(1)),
            all=t.Sequential(t.Conv1d(1, 4, 3, 2), t.BatchNorm1d(4), t.MaxPool1d(2), t.Flatten()),
        ),
    ),
    "channels first": (
        THINGS,
        lambda t: t.Module(
            lambda own, x: (x + own.conv(x)).mean(2), conv=t.Conv1d(6, 6, 3, padding=1)
        ),
    ),
    "time first": (
        THINGS,
        lambda t: t.Module(
            lambda own, x: own.last(own.conv(x.transpose(1, 2)).permute(0, 2, 1)),
            conv=t.Conv1d(3, 4, 2),
            last=t.Linear(4, 2),
        ),
    ),
    "code": (
        spaces.Discrete(7, start=2),
        lambda t: t.Sequential(t.Embedding(9, 4), t.Linear(4, 2)),
    ),
    "grid": (
        spaces.Box(0, 5, (4, 5), np.uint8),
        lambda t: t.Module(
            lambda own, x: own.conv(own.table(x.long()).permute(0, 3, 1, 2)).amax((2, 3)),
            table=t.Embedding(6, 3),
            conv=t.Conv2d(3, 4, 2),
        ),
    ),
    "text": (
        spaces.MultiDiscrete([5] * 6),
        lambda t: t.Module(
            lambda own, x: own.conv(own.table(x).unsqueeze(1)).flatten(1),
            table=t.Embedding(5, 4),
            conv=t.Conv2d(1, 3, (2, 4)),
        ),
    ),
    "norm first": (THINGS, lambda t: t.Sequential(t.BatchNorm1d(6), t.ReLU(), t.Conv1d(6, 2, 2))),
    "divides": (
        VECTOR,
        lambda t: t.Module(lambda own, x: own.last(x.float() / 9), last=t.Linear(12, 2)),
    ),
    "asserts": (VECTOR, lambda t: t.Module(asserting, last=t.Linear(12, 2))),
    "attention": (
        THINGS,
        lambda t: t.Module(
            lambda own, x: own.mix(x, x, x, need_weights=False)[0].max(1).values,
            mix=t.MultiheadAttention(3, 3, batch_first=True),
        ),
    ),
    "transformer": (
        THINGS,
        lambda t: t.Sequential(
            t.Linear(3, 8),
            transformer(t, norm_first=True, activation="gelu"),
            t.TransformerEncoder(transformer(t), 2, t.LayerNorm(8)),
        ),
    ),
}


def randomized(module):
    for name, tensor in module.state_dict().items():
        if tensor.ndim == 1:
            tensor.uniform_(0.5, 1.5) if name.endswith(("weight", "var")) else tensor.normal_(
                0, 0.3
            )
    return module.eval()


@pytest.mark.parametrize("case", MODULES)
def test_outputs_agree_and_frozen_ones_stay_so_through_training(case, t, tmp_path):
    space, module = MODULES[case][0], randomized(MODULES[case][1](t))
    space.seed(0)
    obs = np.array([space.sample() for _ in range(5)])
    x = t.torch.tensor(obs)
    expected = (
        module(x.permute(0, 3, 1, 2).contiguous() / 255 if space is IMAGE else x)
        .flatten(1)
        .detach()
    )
    agent = kr.PPO(Shown(space), encoders=nn.from_torch(module, frozen=True), n_steps=32)
    for _ in range(2):
        np.testing.assert_allclose(agent.inspect(obs)["features"], expected, atol=1e-5)
        agent.learn(64)
    check(agent, tmp_path)


def test_a_mask_before_it_is_pytorchs_padding_mask(t):
    first, block = t.Linear(3, 8), randomized(transformer(t))
    layers = [
        nn.Mask("visible"),
        nn.from_torch(t.Sequential(first, block), True),
        nn.GlobalSumPool(),
    ]
    agent = kr.PPO(kr.Spaces(SET, UNIT), encoders={"things": layers})
    obs = {"things": THINGS.sample(), "visible": np.int8([1, 0, 0, 1, 1, 0])}
    absent = t.torch.tensor(obs["visible"] == 0)
    each = block(first(t.torch.tensor(obs["things"][None])), src_key_padding_mask=absent[None])
    np.testing.assert_allclose(
        agent.inspect(obs)["features"], each[0, ~absent].sum(0).detach(), atol=1e-5
    )


@pytest.mark.parametrize("algorithm", ["dqn", "sac"])
def test_only_what_is_not_frozen_learns_and_a_run_outlives_the_module(algorithm, t, tmp_path):
    backbone = nn.from_torch(t.Sequential(t.Linear(4, 6), t.BatchNorm1d(6)), frozen=True)
    layers = [backbone, nn.from_torch(t.Sequential(t.BatchNorm1d(6), t.Linear(6, 5))), nn.Dense(3)]
    settings = {"learning_starts": 50, "batch_size": 8, "curiosity": True, "weight_decay": 0.1}
    agent = kr.make(
        algorithm, "CartPole-v1", preset=None, encoders=layers, out=tmp_path, **settings
    )
    before, after = agent.parameters(), agent.learn(100).parameters()
    for name in (name for name in before if name.startswith("encoder.")):
        assert np.array_equal(before[name], after[name]) == name.startswith("encoder.parts.0.0."), (
            name
        )
    assert agent.summary().endswith("of which 42 are frozen")
    agent.close()
    for later in [kr.load(tmp_path), kr.make(algorithm, "CartPole-v1", init_from=tmp_path)]:
        assert np.array_equal(later.parameters()[name], after[name])
    with pytest.raises(kr.InputError, match=r"cannot read its weights.*write them to a path"):
        kr.make(algorithm, "CartPole-v1", config=tmp_path / "config.toml")


def test_weights_in_a_file_start_runs_of_the_command(t, kestrel, tmp_path):
    module = t.Linear(4, 2)
    layer = nn.from_torch(module, frozen=True, path=tmp_path / "own.safetensors")
    kr.PPO("CartPole-v1", encoders=layer, out=tmp_path / "first").close()
    kestrel("train ppo CartPole-v1 --config first/config.toml --steps 100 --out second")
    features = kr.Policy.load(tmp_path / "second").inspect([1, 2, 3, 4])["features"]
    np.testing.assert_allclose(features, module(t.torch.tensor([1.0, 2, 3, 4])).detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda t: t.Sequential(t.ReLU(), t.LSTM(2, 2)), r"'1' \(LSTM\)"),
        (lambda t: t.Sequential(t.GroupNorm(1, 2)), r"'0' \(GroupNorm\)"),
        (lambda t: t.Conv2d(4, 4, 3, groups=2), "its groups is 2"),
        (lambda t: t.Conv2d(4, 4, 3, padding_mode="reflect"), "its padding_mode is 'reflect'"),
        (lambda t: t.Conv2d(4, 4, 2, padding="same"), "differs from side to side"),
        (lambda t: t.MaxPool2d(2, ceil_mode=True), "its ceil_mode is True"),
        (lambda t: t.AvgPool2d(3, 1, 1, count_include_pad=False), "count_include_pad"),
        (lambda t: t.LeakyReLU(0.2), "its negative_slope is 0.2"),
        (lambda t: t.GELU("tanh"), "its approximate is 'tanh'"),
        (lambda t: t.LayerNorm([3, 4]), "over the last axis"),
        (lambda t: t.AdaptiveAvgPool2d(2), "output_size of 1"),
        (lambda t: t.Sequential(t.Conv2d(3, 3, 1), t.Linear(3, 3)), "along an image's width"),
        (lambda t: t.TransformerEncoderLayer(4, 2), "batch_first=True"),
        (lambda t: t.Module(lambda own, x: t.F.leaky_relu(x, 0.3)), "its negative_slope is 0.3"),
        (lambda t: t.Module(lambda own, x: x.relu() / 255), r"\(truediv\)"),
        (lambda t: t.Module(lambda own, x: x["image"]), "one module for each part"),
        (lambda t: t.Module(lambda own, x: x * x.relu()), "only a sum of two"),
        (lambda t: t.Module(lambda own, x: x + 1), r"\(add\)"),
        (lambda t: t.Module(lambda own, x: x + t.F.relu(x, inplace=True)), "in place"),
        (lambda t: t.Module(lambda own, x: x.mean(-1)), "over all pixels or rows"),
        (lambda t: t.Module(lambda own, x: x if x.sum() > 0 else -x), "depends on its input"),
        (lambda t: t.LazyLinear(3), "run the module once"),
        (lambda t: t.Sequential(t.Linear(2, 2).requires_grad_(False), t.Linear(2, 2)), "only some"),
        (lambda t: "resnet18", "takes a torch.nn.Module"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_name(make, cause, t):
    with pytest.raises(kr.InputError, match=cause):
        nn.from_torch(make(t))


def test_a_module_for_other_observations_is_refused_with_both_shapes(t):
    layer = nn.from_torch(t.Sequential(t.Conv2d(3, 2, 3), t.Flatten(), t.Linear(100, 2)))
    with pytest.raises(
        kr.InputError, match=r"'2' weight of the shape \[100, 2\].*needs \[216, 2\]"
    ):
        kr.PPO(kr.Spaces(IMAGE, UNIT), encoders=layer)
    with pytest.raises(kr.InputError, match=r"convert it with nn\.from_torch"):
        kr.PPO(kr.Spaces(IMAGE, UNIT), encoders=t.ReLU())


def test_a_module_that_scales_and_turns_its_own_image_gets_it_raw(t):
    module = t.Module(
        lambda own, x: own.conv(x.permute(0, 3, 1, 2) / 255.0), conv=t.Conv2d(3, 2, 9)
    )
    for space in [IMAGE, spaces.Box(0, 255, IMAGE.shape), spaces.Box(0, 255, (24, 24, 3))]:
        obs, agent = space.sample(), kr.PPO(kr.Spaces(space, UNIT), encoders=nn.from_torch(module))
        expected = module(t.torch.tensor(obs[None])).flatten().detach()
        np.testing.assert_allclose(agent.inspect(obs)["features"], expected, atol=1e-5)


def added_in_place(own, x):
    hidden = skipped = own.first(x)
    hidden += own.second(hidden)
    return hidden.tanh() + skipped


@pytest.mark.parametrize(
    ("space", "make"),
    [
        (
            spaces.Box(-1, 1, (4, 4, 4)),
            lambda t: t.Module(
                lambda own, x: own.conv(x.permute(0, 3, 1, 2)).flatten(1), conv=t.Conv2d(4, 2, 2)
            ),
        ),
        (
            spaces.Box(-1, 1, (6, 4, 4)),
            lambda t: t.Sequential(t.MaxPool2d(2), t.Flatten(), t.Linear(24, 2)),
        ),
        (spaces.Box(-1, 1, (8, 3)), lambda t: t.Sequential(t.Linear(3, 8), t.BatchNorm1d(8))),
        (IMAGE, lambda t: t.Module(lambda own, x: x.mean(1))),
        (VECTOR, lambda t: t.Module(added_in_place, first=t.Linear(12, 3), second=t.Linear(3, 3))),
    ],
)
def test_a_module_that_is_misread_is_refused(space, make, t):
    layer = nn.from_torch(randomized(make(t)), frozen=True)
    with pytest.raises(kr.InputError, match=r"has misread.*set channel_order"):
        kr.PPO(kr.Spaces(spaces.Dict(own=space), UNIT), encoders={"own": [layer, nn.Dense(2)]})
    if len(space.shape) == 3 and space is not IMAGE:
        order = "last" if space.shape[0] == 4 else "first"
        kr.PPO(kr.Spaces(space, UNIT), encoders=layer, channel_order=order)


def test_what_requires_no_gradient_is_frozen_until_a_later_agent_thaws_it(t):
    module = t.Sequential(t.Linear(4, 3), t.Dropout(0)).requires_grad_(False)
    first = kr.PPO("CartPole-v1", encoders=nn.from_torch(module)).learn(2100)
    later = kr.PPO("CartPole-v1", encoders=nn.from_torch(module, frozen=False), init_from=first)
    weights = [own.parameters()["encoder.parts.0.0.0.weight"] for own in [first, later.learn(2100)]]
    assert np.array_equal(weights[0], module[0].weight.T) and not np.array_equal(*weights)


def test_no_other_file_is_written_over(t, tmp_path):
    first, path = t.Linear(2, 2), tmp_path / "own"
    assert nn.from_torch(first, path=path) == nn.from_torch(first, path=path)
    with pytest.raises(kr.InputError, match="holds something else"):
        nn.from_torch(t.Linear(2, 2), path=path)
