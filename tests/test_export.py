"""An export gives `predict`'s actions, in onnxruntime, in NumPy alone, in C and in a browser."""

import functools
import http.server
import runpy
import shutil
import subprocess
import threading
from pathlib import Path

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import onnx
import onnxruntime
import pytest
from c_export import STRICT, Compiled
from conftest import program
from envs import ACTIONS, DISCRETE, REGISTRY, UNIT, Bandit, known
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

# Raw observations far from 0, and actions with an offset or lopsided bounds.
FAR = spaces.Box(900, 1100, (3,))
ONE_OF_FOUR = spaces.Discrete(4, start=-1)
LOPSIDED = spaces.Box(np.float32([0, -5]), np.float32([10, 20]))
CAMERA = spaces.Box(0, 255, (12, 14, 3), np.uint8)
SINGLE = [entry["name"] for entry in REGISTRY if not entry["trains_teams"]]


def agent_for(algorithm, observation_space, action_space, **settings):
    """With random weights of a size at which every layer matters, and statistics to match."""
    base = known(algorithm, {"net_arch": [16, 12], "buffer_size": 100, "goal_period": 3})
    agent = kr.make(algorithm, kr.Spaces(observation_space, action_space), **base | settings)
    random, changed, is_far = np.random.default_rng(0), {}, observation_space is FAR
    for name, values in agent.parameters().items():
        if name.endswith("gain") and ".images." not in name:
            changed[name] = random.uniform(0.5, 1.5, values.shape)
        elif name.endswith(("weight", "bias", "gain")):
            fan_in = values.size / values.shape[-1] if name.endswith("weight") else 16
            changed[name] = random.normal(0, 1.3 / np.sqrt(fan_in), values.shape)
            if name.endswith("weight") and len(values) > 4:
                # ReLU's outputs are all positive, and would otherwise favour one action throughout.
                changed[name] -= changed[name].mean(0)
        elif name.endswith("running_mean"):
            changed[name] = random.normal(0, 0.3, values.shape)
        elif name.endswith("running_variance"):
            changed[name] = random.uniform(0.3, 2, values.shape)
        elif name.endswith("obs_normalizer.mean"):
            changed[name] = random.normal(1000 * is_far, 0.3, values.shape)
        elif name.endswith("obs_normalizer.variance"):
            changed[name] = random.uniform(0.5, 2, values.shape) * (3000 if is_far else 1)
    agent.set_parameters(changed)
    return agent


def leaves(value, path=()):
    if isinstance(value, dict | tuple):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {n: x for key, part in parts for n, x in leaves(part, (*path, str(key))).items()}
    return {".".join(path): value}


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, expected in theirs.items():
        assert (ours[name].dtype, ours[name].shape) == (expected.dtype, expected.shape), name
        tolerance = 2e-3 if expected.dtype.kind == "f" else 0
        np.testing.assert_allclose(ours[name], expected, rtol=1e-5, atol=tolerance, err_msg=name)


class Exports:
    def __init__(self, agent, folder):
        agent.export(folder / "policy.onnx")
        agent.export(folder / "policy.py")
        onnx.checker.check_model(folder / "policy.onnx", full_check=True)
        self.session = onnxruntime.InferenceSession(folder / "policy.onnx")
        self.inputs = [port.name for port in self.session.get_inputs()]
        self.outputs = [port.name for port in self.session.get_outputs()]
        self.module = runpy.run_path(str(folder / "policy.py"))
        self.predict = self.module["predict"]
        agent.export(folder / "policy.c")
        self.compiled = Compiled(folder / "policy.c")

    def run(self, inputs):
        """In ONNX, and each row in C, which must agree."""
        outputs = dict(zip(self.outputs, self.session.run(None, inputs), strict=True))
        has_state = self.outputs[-1] == "next_state"
        for row in range(len(outputs[self.outputs[0]])):
            given = [inputs[name][row] for name in self.inputs]
            state = given.pop() if has_state else None
            status, actions, state = self.compiled.act(given, state)
            expected = {name: values[row] for name, values in outputs.items()}
            each = zip(expected.items(), actions + [state] * has_state, strict=True)
            assert status == 0
            assert_same(
                {k: x.reshape(own.shape).astype(own.dtype) for (k, own), x in each}, expected
            )
        return outputs


def check(agent, folder, masks=None, hidden=()):
    """Runs episodes of random observations. Returns the exports, and the batches' actions."""
    exports, random, taken = Exports(agent, folder), np.random.default_rng(1), []
    single = agent.observation_space
    single = spaces.Dict(single) if isinstance(single, dict) else single
    for rows in [1, 7]:
        space, state, own_state = batch_space(single, rows), None, None
        space.seed(rows)
        for _ in range(12):
            obs, starts = space.sample(), random.random(rows) < 0.15
            allowed = masks and masks(random, rows)
            action, after = agent.predict(obs, state, starts, action_masks=allowed)
            expected = leaves(action, ["action"])

            inputs = leaves(obs, [] if isinstance(obs, dict) else ["obs"])
            inputs |= {} if allowed is None else leaves(allowed, ["action_masks"])
            if after is not None:
                inputs["state"] = (0 * after if state is None else state) * ~starts[:, None]
                expected["next_state"] = after
            inputs = {name: x for name, x in inputs.items() if not name.startswith(hidden)}
            assert_same(exports.run(inputs), expected)

            own, own_state = exports.predict(obs, own_state, starts, action_masks=allowed)
            assert type(own) is type(action)
            state_output = {} if own_state is None else {"next_state": own_state}
            assert_same(leaves(own, ["action"]) | state_output, expected)
            state, taken = after, [*taken, *([leaves(action)] if rows == 7 else [])]

    # One observation without a batch, as an environment gives it.
    obs = single.sample()
    if masks is None:
        ours, theirs = (leaves(predict(obs)[0]) for predict in [exports.predict, agent.predict])
        assert [type(x) for x in ours.values()] == [type(x) for x in theirs.values()]
        assert_same(ours, theirs)
    return exports, {name: np.concatenate([own[name] for own in taken]) for name in taken[0]}


def test_a_policy_of_an_algorithm_from_another_crate(tmp_path):
    policy = kr.Policy.load(
        Path(__file__).parent.parent / "examples/algorithm/tests/outside/stored"
    )
    assert len(np.unique(check(policy, tmp_path)[1][""])) > 1


@pytest.mark.parametrize("algorithm", ["xqc", "crossq"])
def test_batch_norm_leaves_a_plain_mlp(algorithm, tmp_path):
    def operations(name):
        agent_for(name, FAR, LOPSIDED).export(tmp_path / "policy.onnx")
        return [node.op_type for node in onnx.load(tmp_path / "policy.onnx").graph.node]

    assert operations(algorithm) == operations("sac")


def forms():
    for algorithm in SINGLE:
        kinds = [ONE_OF_FOUR] * (algorithm in [*DISCRETE, "curl", "hiro"])
        for action_space in kinds + [LOPSIDED] * (ACTIONS[algorithm] != "Discrete"):
            yield pytest.param(algorithm, action_space, id=f"{algorithm}-{action_space.dtype}")


@pytest.mark.parametrize(("algorithm", "action_space"), list(forms()))
@pytest.mark.parametrize("recurrent", ["none", "gru"])
def test_every_algorithm(algorithm, action_space, recurrent, tmp_path):
    # CURL needs images, and has no memory.
    seen, memory = (CAMERA, {}) if algorithm == "curl" else (FAR, {"recurrent": recurrent})
    _, taken = check(agent_for(algorithm, seen, action_space, **memory), tmp_path)
    assert algorithm == "curl" or len(np.unique(taken[""])) > 1


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("dqn", {"net_arch": [], "normalize_obs": False}),
        ("dqn", {"recurrent": "lstm", "activation": "tanh", "noisy": True}),
        ("dueling-dqn", {"net_arch": [8]}),
        ("bootstrapped-dqn", {"prior_scale": 2, "dueling": True}),
        ("c51", {"v_min": -3, "v_max": 40}),
        ("qr-dqn", {"dueling": True}),
        ("iqn", {"dueling": True, "embedding_arch": [5]}),
        ("iqn", {"net_arch": [8]}),
        ("option-critic", {"n_options": 4, "net_arch": [], "recurrent": "lstm"}),
        ("sac", {"discrete_form": "gumbel"}),
        ("dqn", {"norm": "batch", "activation": "elu", "dropout": 0.5}),
        ("rainbow", {"norm": "layer", "residual_blocks": 2, "activation": "leaky_relu"}),
        ("iqn", {"norm": "layer", "dueling": True, "activation": "gelu", "net_arch": [32, 24]}),
        ("iqn", {"norm": "batch", "residual_blocks": 1}),
        ("bootstrapped-dqn", {"norm": "layer", "prior_scale": 2, "activation": "silu"}),
        ("maxsqn", {"n_critics": 1, "norm": "layer"}),
        ("option-critic", {"norm": "layer", "residual_blocks": 1, "activation": "gelu"}),
    ],
)
def test_settings_that_shape_a_discrete_policy(algorithm, settings, tmp_path):
    seen = FAR if settings.get("normalize_obs", True) else spaces.Box(-3, 3, (3,))
    _, taken = check(agent_for(algorithm, seen, ONE_OF_FOUR, **settings), tmp_path)
    assert len(np.unique(taken[""])) > 1


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("td3", {"action_noise": "ou", "recurrent": "lstm"}),
        ("hiro", {"action_noise": "ou", "goal_dims": [2, 0], "goal_scale": [5, 50]}),
        ("hiro", {"goal_period": 1}),
        ("xqc", {"sale_dim": 6}),
        ("xqc", {"sale_dim": 40, "sale_arch": [], "norm": "layer", "recurrent": "gru"}),
        ("grac", {"variant": "single-critic"}),
        ("sac", {"actor_arch": [32], "n_critics": 3, "norm": "layer", "activation": "silu"}),
        ("ppo", {"actor_arch": [5, 6, 7], "residual_blocks": 2, "activation": "gelu"}),
        ("td3", {"norm": "batch", "activation": "leaky_relu"}),
        ("hiro", {"high_actor_arch": [7], "norm": "batch", "activation": "elu"}),
    ],
)
def test_settings_that_shape_a_continuous_policy(algorithm, settings, tmp_path):
    check(agent_for(algorithm, FAR, LOPSIDED, **settings), tmp_path)


@pytest.mark.parametrize(
    ("space", "settings"),
    [
        (spaces.Box(0, 255, (4, 44, 40), np.uint8), {}),
        (spaces.Box(0, 255, (2, 9, 8, 3), np.uint8), {"layer_norm": True, "recurrent": "lstm"}),
        (spaces.Box(0, 1, (6, 5, 2), bool), {"cnn": "none"}),
        (spaces.Box(0, 3, (7, 8), np.uint8), {}),
        (spaces.Dict(arm=CAMERA, speed=UNIT, top=spaces.Box(0, 255, (8, 8), np.uint8)), {}),
    ],
)
def test_images(space, settings, tmp_path):
    check(agent_for("sac", space, LOPSIDED, **settings), tmp_path)


NESTED = spaces.Dict(
    {
        "arm": spaces.Tuple([spaces.Box(-1, 1, (2, 2), np.float64), spaces.Discrete(3, start=5)]),
        "flags": spaces.MultiBinary(3),
        "grid": spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[0, -1], [1, 0]]),
        "half": spaces.Box(0, 1, (), np.float16),
        "stock": spaces.Box(0, 5, (2,), np.int32),
    }
)


def test_nested_spaces_of_every_kind_and_dtype(tmp_path):
    action_space = spaces.Dict(
        {
            **NESTED,
            "free": spaces.Box(0, np.inf, (1,)),
            "on": spaces.Box(0, 1, (2,), bool),
            "whole": spaces.Box(-4, 3, (2,), np.int8),
        }
    )
    exports, taken = check(agent_for("ppo", NESTED, action_space), tmp_path)
    assert exports.inputs == ["arm.0", "arm.1", "flags", "grid", "half", "stock"]
    assert taken["whole"].min() < 0 < taken["whole"].max() and taken["free"].min() == 0


def some_allowed(random, rows, counts=(4,)):
    groups = [random.random((rows, count)) for count in counts]
    return np.hstack([group >= np.minimum(group.max(1, keepdims=True), 0.6) for group in groups])


def meet_masks(agent, obs, mask):
    """Training then expects them."""
    action = agent.act(obs, action_masks=mask)
    flags = dict.fromkeys(obs, False) if isinstance(mask, dict) else False
    reward = dict.fromkeys(obs, 0.0) if isinstance(mask, dict) else 0.0
    before = agent.parameters()
    more = {"action_masks": mask, "next_action_masks": mask}
    more |= {"cost": 0} if agent.algorithm == "pd-ddpg" else {}
    agent.observe(obs, action, reward, obs, flags, flags, **more)
    agent.set_parameters(before)
    return agent


@pytest.mark.parametrize("algorithm", [*DISCRETE, "hiro"])
def test_masks(algorithm, tmp_path):
    agent = agent_for(algorithm, FAR, ONE_OF_FOUR)
    assert "action_masks" not in Exports(agent, tmp_path).inputs
    check(meet_masks(agent, FAR.sample(), [0, 1, 1, 0]), tmp_path, some_allowed)


def test_masks_of_several_discrete_and_binary_actions(tmp_path):
    action_space = spaces.Tuple([spaces.MultiBinary(1), UNIT, spaces.MultiDiscrete([2, 4])])
    agent = meet_masks(agent_for("ppo", FAR, action_space), FAR.sample(), [0] + [1] * 7)
    check(agent, tmp_path, lambda random, rows: some_allowed(random, rows, (2, 4, 2)))


def test_a_mask_within_the_observation(tmp_path):
    space = spaces.Dict(action_mask=spaces.MultiBinary(4), x=UNIT)
    exports = Exports(agent_for("dqn", space, ONE_OF_FOUR), tmp_path)
    obs = {"action_mask": np.eye(4, dtype=np.int8), "x": np.zeros((4, 1), np.float32)}
    assert exports.run(obs)["action"].tolist() == exports.predict(obs)[0].tolist() == [-1, 0, 1, 2]
    assert exports.predict(obs, action_masks=np.eye(4)[::-1])[0].tolist() == [2, 1, 0, -1]


def test_a_mask_in_pieces_within_the_observation(tmp_path):
    action_space = spaces.Tuple([spaces.MultiBinary(1), spaces.Discrete(2)])
    space = spaces.Dict(action_mask=spaces.MultiBinary([2, 2]), x=UNIT)
    exports = Exports(agent_for("ppo", space, action_space), tmp_path)
    obs = {"action_mask": np.eye(2, dtype=np.int8)[None], "x": np.zeros((1, 1), np.float32)}
    assert [own.item() for own in exports.predict(obs)[0]] == [0, 1]
    assert [own.item() for name, own in exports.run(obs).items() if "action" in name] == [0, 1]


def test_a_team_of_unequal_agents(tmp_path):
    seen = {"scout": spaces.Dict(eye=CAMERA, x=UNIT), "arm": UNIT, "mule": NESTED}
    agent = agent_for("maddpg", seen, {"scout": LOPSIDED, "arm": ONE_OF_FOUR, "mule": UNIT})
    exports, _ = check(agent, tmp_path)
    assert exports.outputs == ["action.scout", "action.arm", "action.mule"]
    assert_same(*(predict({"arm": [0.5]})[0] for predict in [exports.predict, agent.predict]))

    meet_masks(agent, spaces.Dict(seen).sample(), {"arm": [0, 1, 1, 0]})
    check(agent, tmp_path, lambda random, rows: {"arm": some_allowed(random, rows)})


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("mappo", {"recurrent": "lstm"}),
        ("maddpg", {"recurrent": "lstm"}),
        ("ppo", {"groups": []}),
        ("sac", {}),
        ("hiro", {}),
    ],
)
def test_a_team_keeps_the_state_of_agents_that_are_not_asked(algorithm, settings, tmp_path):
    scout = spaces.Dict(eye=CAMERA, x=UNIT)
    seen = {"left": scout, "arm": UNIT, "right": scout}
    actions = {"left": LOPSIDED, "arm": ONE_OF_FOUR, "right": LOPSIDED}
    agent = agent_for(algorithm, seen, actions, **settings)
    exports, _ = check(agent, tmp_path)
    (ours, our_state), (theirs, state) = (
        predict({"arm": [0.5]}) for predict in [exports.predict, agent.predict]
    )
    assert_same(ours, theirs)
    assert state is None or our_state == pytest.approx(state, abs=1e-4)


def test_shared_weights_are_exported_once(tmp_path):
    def size(agents):
        team = dict.fromkeys(range(agents), UNIT)
        agent_for("ppo", team, team, net_arch=[256, 256]).export(tmp_path / "policy.onnx")
        return (tmp_path / "policy.onnx").stat().st_size

    assert size(40) < 1.5 * size(2)


@pytest.mark.parametrize("recurrent", ["none", "gru"])
@pytest.mark.parametrize("algorithm", ["ppo", "td3", "sac", "iql", "xqc"])
def test_what_only_critics_see_is_no_input(algorithm, recurrent, tmp_path):
    hidden = spaces.Dict(day=spaces.Discrete(3, start=5), map=CAMERA, mass=UNIT)
    seen = spaces.Dict(a=UNIT, b=hidden, c=spaces.Discrete(2), d=UNIT, eye=CAMERA)
    own = known(algorithm, {"critic_only": ["b", "d"], "recurrent": recurrent, "sale_dim": 5})
    agent = agent_for(algorithm, seen, LOPSIDED, **own)
    exports, _ = check(agent, tmp_path, hidden=("b.", "d"))
    assert set(exports.inputs) - {"state"} == {"a", "c", "eye"}
    obs = seen.sample()
    action = exports.predict({key: obs[key] for key in ["a", "c", "eye"]})[0]
    assert action == pytest.approx(agent.predict(obs)[0], abs=2e-3)


def test_a_users_names_stay_text_and_keep_their_places(tmp_path):
    odd = ['"""\nraise SystemExit #\\', "/1", "action", "state", "é\u2028", ""]
    agent = agent_for("sac", spaces.Dict(dict.fromkeys(odd, UNIT)), UNIT, recurrent="gru")
    exports, obs = Exports(agent, tmp_path), batch_space(agent.observation_space, 2).sample()
    action, state = agent.predict(obs)
    given = exports.run({key or "_": x for key, x in obs.items()} | {"state_": 0 * state})
    assert_same(given, {"action_": action, "next_state": state})
    assert_same({"": exports.predict(obs)[0]}, {"": action})


def test_a_trained_policy_keeps_its_score_and_says_where_it_comes_from(tmp_path):
    agent = kr.PPO("CartPole-v1", out=tmp_path / "run").learn(20_000)
    exports = Exports(kr.Policy.load(tmp_path / "run"), tmp_path)
    env = gym.make("CartPole-v1")
    ours = kr.evaluate(lambda obs: exports.predict(obs)[0], env, 5)
    assert ours.mean > 50 and ours.mean == pytest.approx(agent.evaluate(5, env).mean, rel=0.1)
    about = exports.session.get_modelmeta().custom_metadata_map
    assert about["env"] == exports.module["ABOUT"]["env"] == "CartPole-v1"


@pytest.mark.parametrize(
    ("change", "arguments", "cause"),
    [
        ({"day": 7}, {}, "whole numbers"),
        ({"day": 1.5}, {}, "whole numbers"),
        ({"x": [np.nan]}, {}, "finite"),
        ({"x": "1"}, {}, "shape"),
        ({"x": [[0.0], [1.0]]}, {}, "as many rows"),
        ({}, {"action_masks": [0, 0, 0, 0]}, "allows nothing"),
        ({}, {"action_masks": [1, 1]}, "4 bools"),
        ({}, {"state": [0.0]}, "what predict returned"),
        ({}, {"deterministic": False}, "does not explore"),
    ],
)
def test_the_numpy_module_refuses_bad_input(change, arguments, cause, tmp_path):
    space = spaces.Dict(day=spaces.Discrete(7), x=UNIT)
    predict = Exports(agent_for("dqn", space, ONE_OF_FOUR, recurrent="gru"), tmp_path).predict
    with pytest.raises(ValueError, match=cause):
        predict({"day": 0, "x": [0.0]} | change, **arguments)


def test_the_numpy_module_reads_lists_and_misses_masks_as_predict_does(tmp_path):
    space = spaces.Tuple([spaces.Discrete(9), UNIT, spaces.Dict(x=UNIT)])
    space.seed(0)
    agent, rows = agent_for("dqn", space, ONE_OF_FOUR), [space.sample() for _ in range(3)]
    predict = Exports(agent, tmp_path).predict
    assert predict(rows)[0].tolist() == agent.predict(rows)[0].tolist()

    predict = Exports(meet_masks(agent, rows[0], [0, 1, 1, 0]), tmp_path).predict
    with pytest.warns(UserWarning, match="trained with masks"):
        predict(rows)
    with pytest.raises(ValueError, match="no state"):
        predict(rows[0], [0, 1, 1, 0], action_masks=[0, 1, 1, 0])


def test_an_unknown_format_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(kr.InputError, match=r"\.onnx, \.py or \.c"):
        kr.PPO(Bandit(UNIT)).export(tmp_path / "policy.pt")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["tank.py", "tank.c"])
def test_of_source_files_only_an_export_is_replaced(name, tmp_path):
    agent, path = kr.PPO(Bandit(UNIT)), tmp_path / name
    path.write_text("my own code")
    with pytest.raises(kr.InputError, match="no exported policy"):
        agent.export(path)
    for save in [agent.save, agent.save_policy]:
        with pytest.raises(kr.InputError, match="use export"):
            save(path)
    assert path.read_text() == "my own code"

    path.write_text("")
    agent.export(path)
    first = path.read_text()
    kr.PPO(Bandit(UNIT), seed=7).export(path)
    assert path.read_text() != first


PROGRAM = """
#include <math.h>
#include <stdio.h>
#include "left.c"
#define POLICY_2_ARM_DECLARATIONS_ONLY
#include "2-arm.c"

int main(void) {
    static left_memory memory;
    static policy_2_arm_memory other;
    left_input input = {{950, 1000, 1020}};
    policy_2_arm_input seen = {{950, 1000, 1020}};
    left_output output;
    policy_2_arm_output taken;
    left_reset(&memory);
    policy_2_arm_reset(&other);
    for (int step = 0; step < 4; step++) {
        input.obs[0] = step == 1 ? NAN : 950;
        int status = left_act(&memory, &input, &output);
        printf("%d %f %f\\n", status, output.action[0], output.action[1]);
    }
    return policy_2_arm_act(&other, &seen, &taken) + 10 + (int)taken.action[0];
}
"""


def test_a_c_program_holds_two_policies_and_passes_over_a_nan(tmp_path):
    left, arm = (
        agent_for("ppo", FAR, LOPSIDED, recurrent="lstm"),
        agent_for("dqn", FAR, ONE_OF_FOUR),
    )
    left.export(tmp_path / "left.c")
    arm.export(tmp_path / "2-arm.c")
    (tmp_path / "main.c").write_text(PROGRAM)
    subprocess.run([*STRICT, "-O2", "main.c", "2-arm.c", "-lm"], cwd=tmp_path, check=True)
    done = subprocess.run(tmp_path / "a.out", capture_output=True, text=True)
    obs, state, expected = [950, 1000, 1020], None, []
    for _ in range(3):
        action, state = left.predict(obs, state)
        expected.append([0, *action])
    expected.insert(1, [1, *expected[0][1:]])
    assert np.loadtxt(done.stdout.splitlines()) == pytest.approx(np.array(expected), abs=1e-3)
    assert done.returncode == 10 + arm.predict(obs)[0]
    assert (tmp_path / "left.c").read_text().count("#include") == 1


def test_the_example_page_balances_the_pole(browser, tmp_path):
    for name in ["index.html", "package.json"]:
        shutil.copy(Path(__file__).parent.parent / "examples/web" / name, tmp_path)
    install = [program("npm"), "install", "--no-audit", "--no-fund", "--ignore-scripts"]
    subprocess.run(install, cwd=tmp_path, check=True)
    kr.PPO("CartPole-v1").learn(50_000).export(tmp_path / "policy.onnx")
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page, faults = browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(f"http://127.0.0.1:{server.server_port}")
        page.wait_for_function("document.querySelector('output').value > 200", timeout=120_000)
        page.screenshot(path=tmp_path / "page.png")
        server.shutdown()
    assert not faults
