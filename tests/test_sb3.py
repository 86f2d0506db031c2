"""Models, vector environments and calls in the style of Stable-Baselines3."""

import importlib
import os
import re
import runpy

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from envs import stored
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from safetensors.numpy import load_file

VECTOR = spaces.Box(-3, 3, (5,))
LOPSIDED = spaces.Box(np.float32([0, -5]), np.float32([1, 2]))
CAMERA = spaces.Box(0, 255, (36, 40, 3), np.uint8)
MIXED = spaces.Dict(a=CAMERA, b=spaces.Discrete(3), c=VECTOR, d=spaces.MultiBinary(2))
ACTIONS = {"PPO": LOPSIDED, "A2C": spaces.Discrete(4), "DQN": spaces.Discrete(4)}
ACTIONS |= dict.fromkeys(["SAC", "TD3", "DDPG"], LOPSIDED)


@pytest.fixture(scope="module")
def sb3():
    if not os.environ.get("CI"):
        pytest.importorskip("stable_baselines3", reason="it needs PyTorch, which only CI installs")
    importlib.import_module("torch").set_num_threads(1)
    return importlib.import_module("stable_baselines3")


class Random(gym.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), float(np.sum(action)), False, False, {}


def model_of(sb3, name, env, space, policy_kwargs=(), **more):
    """With weights of a size at which every layer matters."""
    torch = importlib.import_module("torch")
    kind = "MultiInput" if isinstance(space, spaces.Dict) else "Cnn" if space is CAMERA else "Mlp"
    more |= {"n_steps": 16} if name in ("PPO", "A2C") else {"buffer_size": 200, "batch_size": 8}
    more |= {"batch_size": 8} if name == "PPO" else {}
    own = {"net_arch": [12, 10]} | dict(policy_kwargs)
    model = getattr(sb3, name)(f"{kind}Policy", env, policy_kwargs=own, seed=0, **more)
    with torch.no_grad():
        for values in model.policy.parameters():
            values.normal_(0, 1.2 / values[0].numel() ** 0.5 if values.ndim > 1 else 0.2)
    return model


def assert_same(model, agent, vec_normalize=None):
    """Actions, and all that training continues from."""
    torch, space = importlib.import_module("torch"), batch_space(agent.observation_space, 30)
    space.seed(1)
    obs = space.sample()
    seen = vec_normalize.normalize_obs(obs) if vec_normalize else obs
    actions = model.predict(seen, deterministic=True)[0]
    np.testing.assert_allclose(agent.predict(obs)[0], actions, rtol=0, atol=1e-4)

    policy, ours = model.policy, agent.inspect(obs)
    tensor = policy.obs_to_tensor(seen)[0]
    scale = np.sqrt(vec_normalize.ret_rms.var) if vec_normalize else 1
    with torch.no_grad():
        if hasattr(policy, "q_net"):
            theirs = {"q": policy.q_net(tensor) * scale}
        elif hasattr(policy, "actor"):
            ours = agent.inspect(obs, actions)
            each = policy.critic(tensor, torch.tensor(policy.scale_action(actions)))
            theirs = {"q": torch.cat(each, 1) * scale}
        else:
            theirs = {"value": policy.predict_values(tensor) * scale}
            spread = policy.get_distribution(tensor).distribution
            if isinstance(model.action_space, spaces.Box) and not model.use_sde:
                theirs["std"] = spread.stddev
            elif isinstance(model.action_space, spaces.Discrete):
                theirs["probs"] = spread.probs
    for key, values in theirs.items():
        assert values.std() > 1e-3
        np.testing.assert_allclose(np.ravel(ours[key]), np.ravel(values), 1e-3, 1e-4, err_msg=key)


@pytest.mark.parametrize("space", [VECTOR, CAMERA, MIXED], ids=["mlp", "cnn", "dict"])
@pytest.mark.parametrize("name", ACTIONS)
def test_a_model_acts_the_same_trains_on_and_exports(name, space, sb3, tmp_path):
    model = model_of(sb3, name, Random(space, ACTIONS[name]), space)
    agent = kr.from_sb3(model)
    assert agent.observation_space == space
    assert_same(model, agent)

    agent.export(tmp_path / "policy.py")
    obs = space.sample()
    exported = runpy.run_path(str(tmp_path / "policy.py"))["predict"](obs)[0]
    assert exported == pytest.approx(model.predict(obs, deterministic=True)[0], abs=1e-4)
    assert agent.learn(112).updates > 0


@pytest.mark.parametrize(
    ("name", "space", "action_space", "own", "more"),
    [
        ("PPO", VECTOR, spaces.MultiDiscrete([2, 3]), {"net_arch": {"pi": [7], "vf": [5, 6]}}, {}),
        ("A2C", spaces.Discrete(6), spaces.MultiBinary(3), {"net_arch": []}, {}),
        ("PPO", CAMERA, spaces.Discrete(3), {"share_features_extractor": False}, {}),
        ("PPO", VECTOR, LOPSIDED, {}, {"use_sde": True}),
        ("PPO", VECTOR, LOPSIDED, {"squash_output": True}, {"use_sde": True}),
        ("SAC", CAMERA, LOPSIDED, {"share_features_extractor": True}, {"ent_coef": 0.1}),
        ("TD3", spaces.Box(0, 1, (9, 9)), LOPSIDED, {"net_arch": {"pi": [7], "qf": [5]}}, {}),
        ("DQN", spaces.Box(0, 1, (8, 9, 2)), spaces.Discrete(3), {}, {}),
        ("DQN", spaces.Box(0, 5, (7, 7), np.uint8), spaces.Discrete(3), {}, {}),
    ],
)
def test_other_networks_and_spaces(name, space, action_space, own, more, sb3):
    model = model_of(sb3, name, Random(space, action_space), space, own, **more)
    assert_same(model, kr.from_sb3(model))


@pytest.mark.parametrize("name", ["PPO", "SAC"])
@pytest.mark.parametrize("is_dict", [False, True])
def test_vec_normalize_goes_into_the_policy(name, is_dict, sb3, tmp_path):
    vec_env, far = sb3.common.vec_env, spaces.Box(90, 130, (3,))
    space = spaces.Dict(z=far, a=VECTOR) if is_dict else far
    env = vec_env.VecNormalize(vec_env.DummyVecEnv([lambda: Random(space, LOPSIDED)]), gamma=0.5)
    model = model_of(sb3, name, env, space).learn(48)
    env.training = env.norm_reward = False
    assert_same(model, kr.from_sb3(model), env)

    model.save(tmp_path / "model.zip")
    loaded = type(model).load(tmp_path / "model.zip")
    with pytest.raises(kr.InputError, match="trained with VecNormalize"):
        kr.from_sb3(loaded)
    if name == "PPO":
        with pytest.raises(kr.InputError, match="trained with VecNormalize"):
            kr.from_sb3(type(model).load(tmp_path / "model.zip", env.venv))
    assert_same(loaded, kr.from_sb3(loaded, env, lambda: Random(space, LOPSIDED)), env)
    with pytest.raises(kr.InputError, match=r"kr\.from_sb3\(PPO\.load"):
        kr.load(tmp_path / "model.zip")
    with pytest.raises(kr.InputError, match="would be lost"):
        kr.from_sb3(model).save(tmp_path / "model.zip")
    with pytest.raises(kr.InputError, match="is new"):
        kr.from_sb3(loaded, vec_env.VecNormalize(env.venv))


def test_a_trained_model_keeps_its_score_and_its_settings(sb3):
    own = {"n_steps": 256, "learning_rate": lambda left: 2e-3 * left, "gae_lambda": 0.9}
    own["clip_range"] = lambda left: 0.2 * left
    model = sb3.PPO("MlpPolicy", "CartPole-v1", seed=0, **own).learn(4000)
    agent = kr.from_sb3(model, env="CartPole-v1")
    rule = kr.evaluate(lambda obs: model.predict(obs, deterministic=True)[0], "CartPole-v1", 5)
    assert agent.evaluate(5).mean == rule.mean > 50
    assert agent.config["schedules"] == {
        "learning_rate": [[0, 2e-3], [1, 0]],
        "clip_range": [[0, 0.2], [1, 0]],
    }
    assert (agent.config["n_steps"], agent.config["gae_lambda"]) == (256, 0.9)
    assert agent.learn(10_000).evaluate(5).mean > 150


def test_a_model_with_replay_goes_on_with_its_noise_and_its_share_of_updates(sb3):
    noise = sb3.common.noise.OrnsteinUhlenbeckActionNoise(np.zeros(1), np.full(1, 0.05))
    own = {"gradient_steps": 4, "action_noise": noise, "policy_kwargs": {"net_arch": [8]}}
    model = sb3.TD3("MlpPolicy", sb3.common.env_util.make_vec_env("Pendulum-v1", 4), **own)
    agent = kr.from_sb3(model.learn(120), env=gym.make("Pendulum-v1"))
    assert (agent.config["action_noise"], agent.config["noise_std"]) == ("ou", 0.05)
    assert agent.learn(300).updates == 200


def test_a_custom_extractor_behind_vec_normalize(sb3):
    torch, vec_env = importlib.import_module("torch"), sb3.common.vec_env

    class Own(sb3.common.torch_layers.BaseFeaturesExtractor):
        def __init__(self, space):
            super().__init__(space, 6)
            self.net = torch.nn.Sequential(torch.nn.Linear(5, 6), torch.nn.Tanh())

        def forward(self, obs):
            return self.net(obs)

    env = vec_env.VecNormalize(vec_env.DummyVecEnv([lambda: Random(VECTOR, LOPSIDED)]), gamma=0.5)
    model = model_of(sb3, "SAC", env, VECTOR, {"features_extractor_class": Own}).learn(48)
    assert_same(model, kr.from_sb3(model), env)


def test_a_model_that_acts_in_its_own_way_is_refused(sb3):
    model = model_of(sb3, "SAC", Random(VECTOR, LOPSIDED), VECTOR)
    model.policy.actor.mu.register_forward_hook(lambda _, __, output: -output)
    with pytest.raises(kr.InputError, match="gives other actions"):
        kr.from_sb3(model)
    with pytest.raises(kr.InputError, match="takes a loaded PPO"):
        kr.from_sb3("model.zip")


class Short(gym.Env):
    """It counts from 0, and terminates at 2 or is truncated at 3, in turn."""

    observation_space, action_space = spaces.Box(0, 9, (1,)), spaces.Discrete(2)
    episodes, reward = 0, 1.0

    def reset(self, seed=None, options=None):
        self.now, self.episodes = 0, self.episodes + 1
        return np.float32([0]), {}

    def step(self, action):
        self.now += 1
        terminated = self.now == 2 and self.episodes % 2 == 1
        return np.float32([self.now]), self.reward, terminated, self.now == 3, {}

    def action_masks(self):
        return [False, True]


def test_a_vec_env_gives_true_successors_flags_and_masks(sb3, tmp_path):
    env = sb3.common.env_util.make_vec_env(Short, 2)
    agent = kr.DQN(env, normalize_obs=False, learning_starts=8, train_freq=1)
    agent.envs.set_attr("reward", 5.0)
    steps = stored(agent.learn(10), tmp_path)
    each = [[0, 5, 1, 0], [1, 5, 2, 1], [0, 5, 1, 0], [1, 5, 2, 0], [2, 5, 3, 0]]
    assert steps == [step for step in each for _ in range(2)]
    assert agent.envs.get_attr("now") == [0, 0]
    assert set(load_file(tmp_path / "stored")["store.action"].flat) == {1}
    with pytest.raises(kr.InputError, match="VecNormalize"):
        kr.PPO(sb3.common.vec_env.VecNormalize(env))
    inside = sb3.common.env_util.make_vec_env(Short, 2, wrapper_class=gym.wrappers.NormalizeReward)
    with pytest.raises(kr.InputError, match="NormalizeReward"):
        kr.PPO(inside)


def test_an_atari_model_goes_on_by_the_games_id_and_is_recorded_on_its_vec_env(sb3, tmp_path):
    gym.register_envs(importlib.import_module("ale_py"))
    game = "BreakoutNoFrameskip-v4"
    env = sb3.common.vec_env.VecFrameStack(sb3.common.env_util.make_atari_env(game), 4)
    model = model_of(sb3, "A2C", env, CAMERA)
    assert kr.from_sb3(model).play(tmp_path / "video.gif", max_steps=5).lengths == [5]
    agent = kr.from_sb3(model, env=game)
    assert_same(model, agent)
    assert agent.config["terminal_on_life_loss"] and agent.config["reward_transform"] == "sign"


class ReLU:
    pass


@pytest.mark.parametrize(
    ("args", "keywords", "config"),
    [
        (["MlpPolicy", "CartPole-v1"], {"n_steps": 5}, {"n_steps": 5}),
        ([], {"policy": "MlpPolicy", "env": "CartPole-v1", "verbose": 1}, {}),
        (
            ["CartPole-v1"],
            {"policy_kwargs": {"net_arch": {"pi": [3], "vf": [4]}, "activation_fn": ReLU}},
            {"actor_arch": [3], "critic_arch": [4], "activation": "relu"},
        ),
        (["CnnPolicy"], {"env": "CartPole-v1", "tensorboard_log": "logs"}, {}),
    ],
)
def test_a_constructor_call_in_sb3s_style_gets_a_line_that_works(
    args, keywords, config, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(kr.InputError) as refusal:
        kr.PPO(*args, **keywords)
    agent = eval(re.search(r"write (kr.*?\))(, and|$)", str(refusal.value))[1])
    assert config.items() <= agent.config.items()
    assert (tmp_path / "logs").exists() == ("tensorboard_log" in keywords)


def test_sb3s_keywords_callbacks_and_attributes_get_hints(sb3):
    agent = kr.PPO("CartPole-v1")
    with pytest.raises(kr.InputError, match=r"write learn\(1000, progress=True\)"):
        agent.learn(total_timesteps=1000, progress_bar=True)
    with pytest.raises(TypeError, match="keep_policy_every"):
        agent.learn(1000, [sb3.common.callbacks.CheckpointCallback(10, "unused")])
    with pytest.raises(TypeError, match="takes one event"):
        agent.learn(1000, lambda own, others: True)
    with pytest.raises(AttributeError, match=r"agent.set\(learning_rate=0.1\)"):
        agent.learning_rate = 0.1
    with pytest.raises(AttributeError, match="use steps"):
        _ = agent.num_timesteps
    with pytest.raises(AttributeError, match=r"use kr.load\(path\)"):
        kr.PPO.load("model")


def test_the_error_for_reset_num_timesteps_says_how_to_train_in_pieces():
    with pytest.raises(kr.InputError, match=r"write learn\(1000\)\. .* total .* steps="):
        kr.PPO("CartPole-v1").learn(1000, reset_num_timesteps=False)
