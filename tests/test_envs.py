"""Users' environments as they are: single, vector, in workers, and faulty."""

import os
import traceback

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from envs import (
    ALGORITHMS,
    CONTINUOUS,
    FAMILIES,
    RAW,
    Bandit,
    Boom,
    Counter,
    Noise,
    action_space,
    known,
    same_weights,
    small,
    stored,
)
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

pytestmark = pytest.mark.filterwarnings("ignore:nothing is learned yet")


@pytest.mark.parametrize("algorithm", FAMILIES)
def test_reused_buffers_are_copied(algorithm, tmp_path):
    seen = []
    for reuses in [False, True]:
        agent, infos = small(algorithm, Counter(algorithm, reuses=reuses), **RAW), []
        agent.learn(6, lambda event, infos=infos: infos.append((event.kind, event.infos[0])))
        seen.append((stored(agent, tmp_path), [own for kind, own in infos if kind == "episode"]))
    assert seen[0] == seen[1]
    assert seen[0][0][2] == [102, 103, 103, 0] and seen[0][1] == [
        {"cost": 0, "count": 103},
        {"cost": 0, "count": 206},
    ]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("terminated", "value"), [(False, 10), (True, 3.57)])
def test_a_time_limit_is_no_death(algorithm, terminated, value):
    class Steady(Counter):
        def step(self, action):
            ended = super().step(action)[3]
            return np.zeros(1), 1.0, ended and terminated, ended, {"cost": 0}

        def show(self):
            return np.zeros(1), {}

    own = {"ent_coef": 1e-6, "target_update_interval": 50}
    own |= {"tau": 0.05, "target_update_interval": 1} if algorithm in CONTINUOUS else {}
    agent = small(algorithm, Steady(algorithm, 5), gamma=0.9, **known(algorithm, own)).learn(6000)
    assert agent.inspect([0.0])["value"] == pytest.approx(value, abs=1.2)


@pytest.mark.parametrize("algorithm", FAMILIES)
@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_autoreset_mode_gives_the_same_transitions(algorithm, mode, declared, tmp_path):
    makers = [lambda: Counter(algorithm, 3), lambda: Counter(algorithm, 2, start=10_000)]
    env = SyncVectorEnv(makers, autoreset_mode=mode, copy=False)
    if not declared and mode != AutoresetMode.DISABLED:
        env = Undeclared(env)
    agent = small(algorithm, env, **RAW).learn(40)
    rows = sorted(stored(agent, tmp_path))
    assert len(rows) == agent.steps
    for start, length in [(0, 3), (10_000, 2)]:
        counts = [start + 100 * (t // length + 1) + t for t in range(12)]
        own = [row for row in rows if row[0] > start][:12]
        assert own == [[count, count + 1, count + 1, 0] for count in counts]


class Undeclared(gym.vector.VectorEnv):
    def __init__(self, env):
        self.metadata, self.reset, self.step, self.num_envs = {}, env.reset, env.step, env.num_envs
        for name in ["observation_space", "action_space"]:
            setattr(self, name, getattr(env, name))
            setattr(self, f"single_{name}", getattr(env, f"single_{name}"))


@pytest.mark.parametrize("algorithm", ["dqn", "sac"])
def test_a_buffer_that_wraps_keeps_each_true_successor(algorithm, tmp_path):
    agent = small(algorithm, lambda: Counter(algorithm), n_envs=2, buffer_size=17).learn(300)
    rows = stored(agent, tmp_path)
    assert len(rows) == 17 and all(
        obs + 1 == reward == next_obs for obs, reward, next_obs, _ in rows
    )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_scores_are_raw(algorithm):
    agent = small(
        algorithm,
        lambda: Bandit(action_space(algorithm), lambda *_: 4000),
        eval_every=320,
        reward_transform="clip",
    )
    row = agent.learn(320).history[-1]
    assert row["episode/return"] == row["eval/return_mean"] == agent.evaluate().mean == 4000


def test_every_way_to_give_environments_learns_the_same():
    def learned(env, **settings):
        with small("ppo", env, n_envs=4, n_steps=32, **settings) as agent:
            return agent.learn(512), agent.evaluate(7)

    serial, scores = learned(Noise)
    for env, settings in [
        ("envs:Noise-v0", {}),
        ("Noise-v0", {"workers": 2}),
        (lambda: Noise(), {"workers": 3}),
        (SyncVectorEnv([Noise] * 4, autoreset_mode=AutoresetMode.DISABLED), {}),
        (lambda: AsyncVectorEnv([Noise] * 4, autoreset_mode=AutoresetMode.SAME_STEP), {}),
    ]:
        agent, own_scores = learned(env, **settings)
        assert same_weights(agent, serial) and own_scores == scores
    assert serial.evaluate(7, SyncVectorEnv([Noise] * 3)) == scores


class Pool(SyncVectorEnv):
    """With EnvPool's habits."""

    __module__ = "envpool.python"

    def __init__(self, **config):
        super().__init__([lambda: gym.make("FrozenLake-v1")] * 2)
        self.config = {"num_envs": 2, "batch_size": 2} | config
        self.observation_space = self.single_observation_space

    def reset(self, *, seed=None, options=None):
        assert seed is None, "it would warn, and take no notice"
        return super().reset()


def test_an_envpool_trains_unless_its_scores_would_be_false():
    assert small("ppo", Pool(), n_steps=8).learn(64).evaluate(3).mean >= 0
    for key in ["reward_clip", "episodic_life", "batch_size"]:
        with pytest.raises(kr.InputError, match=f"leave {key}"):
            kr.PPO(Pool(**{key: 1}))


def test_a_pool_that_was_interrupted_within_a_step_is_not_used_again(tmp_path):
    class Interrupted(Pool):
        send = recv = None

        def step(self, actions):
            raise KeyboardInterrupt

    agent = small("ppo", pool := Interrupted(), n_steps=8)
    with pytest.raises(KeyboardInterrupt):
        agent.learn(64)
    with pytest.raises(kr.InputError, match=r"give kr\.load a new environment"):
        agent.learn(64)
    agent.save(tmp_path / "agent")
    assert kr.load(tmp_path / "agent", Pool()).learn(64).updates > 0
    pool.close()


def test_gymnasiums_own_vector_class_is_learned():
    agent = small("ppo", gym.make_vec("CartPole-v1", 8), n_steps=64).learn(20_000)
    assert agent.config["n_envs"] == 8 and agent.evaluate().mean > 100


def test_no_two_environments_or_seeds_share_a_stream(tmp_path):
    with small("dqn", Noise, n_envs=4, workers=2, seed=1) as one:
        first = {row[0] for row in stored(one.learn(4), tmp_path)}
    second = {row[0] for row in stored(small("dqn", Noise, n_envs=4, seed=2).learn(4), tmp_path)}
    assert len(first | second) == 8


@pytest.mark.parametrize("workers", [0, 1])
def test_an_exception_arrives_as_itself_and_the_agent_goes_on(workers):
    with small("ppo", "Noise-v0", workers=workers, env_kwargs={"fault": "raise"}) as agent:
        with pytest.raises(Boom, match="valve") as caught:
            agent.learn(1000)
        assert "raise Boom(" in "".join(traceback.format_exception(caught.value))
        assert agent.steps == 49 and agent.learn(20).steps == 69


def test_a_worker_that_exits_is_named_and_none_is_left():
    agent, pids = small("ppo", "Noise-v0", n_envs=2, workers=2, env_kwargs={"fault": "exit"}), set()
    with pytest.raises(kr.WorkerError, match=r"Noise-v0.*exited with status 7"):
        agent.learn(1000, lambda event: pids.update(info["pid"] for info in event.infos))
    assert len(pids) == 2
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (([0.0], np.nan, False, False, {}), "at step 0: the reward is NaN"),
        (([0.0], None, False, False, {}), "the reward is None"),
        (([0.0], [1, 2], False, False, {}), "must be one number"),
        (([np.inf], 0, False, False, {}), "observation holds inf"),
        (([0.0, 0.0], 0, False, False, {}), r"has the shape \[2\]"),
        (([0.0], 0, False, {}), "terminated, truncated"),
        (([0.0], 0, np.zeros(2), False, {}), "terminated is array"),
        (([0.0], False, -3.0, False, {}), "terminated is -3.0; .* obs, reward, terminated"),
        (([0.0], 0, False, np.float32(0.5), {}), "truncated is .*0.5"),
        (([0.0], 0, False, False, 3), "must be a dict"),
    ],
)
def test_a_broken_contract_is_named(result, cause):
    env = Noise()
    env.step = lambda action: result
    with pytest.raises(kr.InputError, match=cause):
        kr.PPO(env).learn(10)


def test_untidy_but_clear_results_are_taken():
    env = Noise()
    env.step = lambda action: (0.5, np.float16([2]), np.array([True]), 0, None)
    assert kr.PPO(env).evaluate(3).returns.tolist() == [2, 2, 2]
    env.step = lambda action: (0.5, True, 2, 0.0, None)
    assert kr.PPO(env).evaluate(3).returns.tolist() == [1, 1, 1]


def test_only_what_the_agent_made_is_closed():
    made, own = [], Counter()
    with kr.PPO(lambda: made.append(Counter()) or made[-1], n_envs=2) as agent, kr.PPO(own):
        agent.evaluate(1)
    assert [env.closed for env in made] == [True] * 3 and not own.closed


def test_an_environment_that_others_have_moved_starts_a_new_episode(tmp_path):
    env = Counter("dqn", length=10)
    agent = small("dqn", env, **RAW).learn(2).learn(2)
    env.step(0)
    agent.learn(2).evaluate(1)
    agent.learn(12, lambda event: kr.evaluate(lambda obs: 0, env, 1))
    rows = stored(agent, tmp_path)
    assert [row[0] for row in rows[:6]] == [100, 101, 102, 103, 205, 206]
    assert len(rows) == 18 and all(obs + 1 == next_obs for obs, _, next_obs, _ in rows)


def test_evaluation_resets_once_an_episode():
    assert kr.evaluate(lambda obs: 0, Counter(length=1), 3).returns.tolist() == [101, 202, 303]


def test_what_is_no_source_of_environments_is_refused():
    env = Noise()
    for arguments, error, cause in [
        ({"env": 3}, TypeError, "is no environment"),
        ({"env": lambda: None}, TypeError, "is no environment"),
        ({"env": lambda: env, "n_envs": 2}, kr.InputError, "same environment twice"),
        ({"env": env, "n_envs": 2}, kr.InputError, "a function that makes one"),
        ({"env": env, "workers": 1}, kr.InputError, "workers would have no effect"),
        ({"env": Noise, "workers": 2}, kr.InputError, "raise n_envs"),
        ({"env": Noise, "env_kwargs": {"a": 1}}, kr.InputError, "not given by name"),
        ({"env": "Noise-v0", "env_kwargs": {"a": 1}}, kr.InputError, "do not fit Noise-v0"),
        ({"env": "Noise-v0", "env_kwargs": {"a": env}}, kr.InputError, "cannot store"),
        ({"env": "CartPol-v1"}, kr.InputError, "the nearest is CartPole-v1"),
        ({"env": "no_such_module:A-v0"}, kr.InputError, "cannot be found"),
        ({"env": "envs.py:Noise-v0"}, kr.InputError, "without .py"),
        ({"env": "envs:Bandit"}, kr.InputError, r'register\("Bandit-v0", Bandit\)'),
    ]:
        with pytest.raises(error, match=cause):
            kr.PPO(**arguments)
    with pytest.raises(kr.InputError, match="not given by name"):
        kr.Auto(lambda size: Noise(), env_kwargs={"size": 1})


def test_env_kwargs_reach_gymnasium():
    agent = kr.PPO("gym:Pendulum-v1", env_kwargs={"max_episode_steps": 7, "g": 0.0})
    assert agent.evaluate(2).lengths.tolist() == [7, 7]


@pytest.mark.parametrize(
    ("first", "second"),
    [("Noise-v0", "envs:Noise-v0"), ("envs:Noise-v0", "Noise-v0"), ("gym:Noise-v0", "envs:Noise")],
)
def test_env_kwargs_stay_under_another_spelling_of_the_name(first, second, kestrel, tmp_path):
    run, kwargs = tmp_path / "run", {"max_episode_steps": 3}
    small("ppo", first, env_kwargs=kwargs, out=run).learn(128).close()
    assert kr.Policy.load(run).evaluate(1, env=second).lengths.tolist() == [3]
    for keep in ["all", "weights"]:
        assert kr.load(run, second, keep=keep).config["env_kwargs"] == kwargs
    assert kestrel("eval run --env envs:Noise-v0 --json")[0]["length_mean"] == 3
    kestrel("resume run --env envs:Noise-v0 --steps 256")
    assert kr.load(run).config["env_kwargs"] == kwargs


@pytest.mark.parametrize(
    ("name", "workers"), [("CartPole-v1", "auto"), ("gym:CartPole-v1", 0), ("gym:CartPole-v1", 1)]
)
def test_a_name_does_not_stand_in_for_an_object_with_arguments(name, workers, kestrel, tmp_path):
    run, short = tmp_path / "run", gym.make("CartPole-v1", max_episode_steps=5)
    small("ppo", short, out=run).learn(128).close()
    before = {path.name: path.read_bytes() for path in run.glob("*.*")}
    resume = f"resume run --env {name} --steps 256 --set workers={workers}"
    assert "trained on CartPole-v1(max_episode_steps=5), but" in kestrel(resume, 2)
    kr.load(run).save(tmp_path / "copy.safetensors")
    for path in [run, tmp_path / "copy.safetensors"]:
        with pytest.raises(kr.InputError, match=r"gives CartPole-v1\(max_episode_steps=500"):
            kr.load(path, name, workers=workers)
    assert before == {path.name: path.read_bytes() for path in run.glob("*.*")}

    assert kr.load(run, name, env_kwargs={}).evaluate(1).mean > 5
    kestrel(f"{resume} --set env_kwargs.max_episode_steps=5")
    assert kr.load(run).evaluate(1).mean == 5
    assert "env_label" not in (run / "config.toml").read_text()


def test_a_name_stands_in_for_an_object_only_without_wrappers(kestrel, tmp_path):
    for name in ["CartPole-v1", "FrozenLake-v1"]:
        small("ppo", lambda name=name: gym.make(name), out=tmp_path / name).learn(128).close()
        kestrel(f"resume {name} --env {name} --steps 256")
    doubled = gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: 2 * reward)
    small("ppo", doubled, out=tmp_path / "run").learn(128).close()
    resume = "resume run --env CartPole-v1 --steps 256"
    assert "trained on TransformReward(CartPole-v1" in kestrel(resume, 2)
    kestrel(resume + " --set env_kwargs={}")


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", "async"])
def test_a_name_stands_in_for_a_vector_of_its_environments(mode, tmp_path):
    vector = gym.make_vec("CartPole-v1", 2, mode)
    small("ppo", vector, out=tmp_path).learn(128).close()
    vector.close()
    assert kr.load(tmp_path, "CartPole-v1").learn(128).steps == 256


def test_a_long_argument_is_stored_as_its_checksum(tmp_path):
    lake = gym.make("FrozenLake-v1", desc=["SF", "FG"], map_name="x" * 100_000)
    small("ppo", lake, out=tmp_path).learn(128).close()
    assert "map_name=<crc32 " in (config := (tmp_path / "config.toml").read_text())
    assert len(config) < 50_000


def test_an_offline_run_is_not_scored_on_a_name_without_its_arguments(tmp_path):
    log, run = tmp_path / "log.npz", tmp_path / "run"
    kr.evaluate(lambda obs: 0, "CartPole-v1", record=log)
    short = gym.make("CartPole-v1", max_episode_steps=5)
    kr.BC(short, data=log, out=run).learn(10).close()
    with pytest.raises(kr.InputError, match="but the name gives"):
        kr.load(run, "gym:CartPole-v1")


def test_a_run_directory_does_not_change_training_on_a_borrowed_environment(tmp_path):
    plain = small("ppo", Counter(length=1440)).learn(5000)
    assert same_weights(plain, small("ppo", Counter(length=1440), out=tmp_path).learn(5000))
    assert (tmp_path / "best.safetensors").exists()

    ruled = small("ppo", Counter(length=1440), stop_patience=99).learn(5000)
    assert [row["step"] for row in ruled.history if "eval/return_mean" in row] == [1440, 2880, 4320]
    with pytest.warns(kr.KestrelWarning, match="before its episodes end"):
        small("ppo", Counter(length=1440), eval_every=1000).learn(1500)


def test_a_member_of_a_borrowed_vector_that_was_moved_starts_anew(tmp_path):
    env = gym.wrappers.vector.DictInfoToList(SyncVectorEnv([lambda: Counter("dqn", 10)] * 2))
    agent = small("dqn", env, log_info=["count"]).learn(4)
    env.unwrapped.envs[1].step(0)
    assert all(obs + 1 == after for obs, _, after, _ in stored(agent.learn(4), tmp_path))


@pytest.mark.parametrize("method", ["reset", "step"])
def test_stop_iteration_arrives_as_itself(method):
    env = Noise()
    setattr(env, method, lambda *_, **__: next(iter([])))
    with pytest.raises(StopIteration):
        kr.evaluate(lambda obs: 0, env)


class Costly(Noise):
    def __init__(self, *costs):
        super().__init__()
        self.costs = costs

    def step(self, action):
        return *super().step(action)[:4], {"cost": self.costs[self.steps % len(self.costs)]}


@pytest.mark.parametrize("bad", [np.inf, np.nan, 1e300, [0, np.nan], "high"])
@pytest.mark.parametrize("is_vector", [False, True])
def test_a_cost_that_is_no_finite_number_is_refused(bad, is_vector):
    env = SyncVectorEnv([lambda: Costly(0, bad)]) if is_vector else Costly(0, bad)
    with pytest.raises(kr.InputError, match="the cost"):
        kr.DQN(env).learn(10)


def test_a_cost_that_is_never_a_number_means_something_else():
    assert kr.PPO(Costly({"fuel": 3})).evaluate(1).costs is None


@pytest.mark.parametrize("vector", [SyncVectorEnv, AsyncVectorEnv])
def test_an_integer_cost_rounds_no_other_members(vector):
    with kr.PPO(lambda: vector([lambda: Costly(0), lambda: Costly(0.5)])) as agent:
        assert agent.evaluate(2).costs.tolist() == [0, 5]


def test_the_old_gym_interface_is_named_behind_a_time_limit_too():
    class Done(Noise):
        def step(self, action):
            return np.zeros(1), 0, False, {}

    with pytest.raises(kr.InputError, match="Gymnasium"):
        kr.PPO(gym.wrappers.TimeLimit(Done(), 9)).learn(1)


def test_the_old_gym_interface_is_named_with_the_remedy():
    class Unseeded(Noise):
        def reset(self):
            return np.zeros(1)

    class Bare(Noise):
        def reset(self, seed=None):
            return np.zeros(1)

    class Done(Noise):
        def step(self, action):
            return np.zeros(1), 0, False, {}

    class OldSpace(Noise):
        action_space = type("Discrete", (), {"__module__": "gym.spaces.discrete"})()

    wrapped, vector = gym.wrappers.TimeLimit(Bare(), 5), SyncVectorEnv([Unseeded])
    for env in [Unseeded, Bare, Done, OldSpace, wrapped, vector]:
        with pytest.raises(kr.InputError, match=r"old Gym.*shimmy"):
            kr.PPO(env).learn(10)


def test_a_dead_worker_of_a_vector_environment_is_named_and_none_is_left():
    made = []
    makers = [Noise, lambda: Noise("exit")]
    with (
        kr.PPO(lambda: made.append(AsyncVectorEnv(makers)) or made[-1]) as agent,
        pytest.raises(kr.WorkerError, match=r"worker 1 .* exited with status 7"),
    ):
        agent.learn(1000)
    assert not any(process.is_alive() for process in made[0].processes)


@pytest.mark.parametrize("name", ["NormalizeObservation", "NormalizeReward"])
def test_a_wrapper_with_running_statistics_is_refused_unless_they_are_fixed(name):
    def make(updates):
        env = getattr(gym.wrappers, name)(gym.make("CartPole-v1"))
        env.update_running_mean = updates
        return gym.wrappers.RecordEpisodeStatistics(env)

    def forms(updates):
        each = [lambda: make(updates)] * 2
        return [each[0], make(updates), gym.vector.SyncVectorEnv(each)]

    of_vector = getattr(gym.wrappers.vector, name)(gym.make_vec("CartPole-v1", 2, "sync"))
    in_one = gym.vector.SyncVectorEnv(
        [lambda: gym.make("CartPole-v1"), lambda: make(True)], observation_mode="different"
    )
    for env in [*forms(True), of_vector, in_one]:
        with pytest.raises(kr.InputError, match=f"{name}.*leave it out"):
            kr.Auto(env)
    for env in forms(False):
        assert kr.A2C(env).learn(200).steps == 200
