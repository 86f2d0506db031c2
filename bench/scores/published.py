"""What others report, by task and algorithm."""

from rows import Row

# The RL Baselines3 Zoo's `benchmark.md`: one run each.
ZOO = {
    "CartPole-v1": {"ppo": "500", "dqn": "500", "qr-dqn": "500", "a2c": "500"},
    "Acrobot-v1": {"ppo": "-74", "dqn": "-77", "qr-dqn": "-69", "a2c": "-83"},
    "MountainCar-v0": {"ppo": "-110", "dqn": "-101", "qr-dqn": "-106"},
    "Pendulum-v1": {"ppo": "-172", "a2c": "-163", "ddpg": "-152", "td3": "-152", "sac": "-157"},
    "MountainCarContinuous-v0": {"ppo": "88.3", "ddpg": "93.5", "td3": "93.5"},
    "LunarLander-v3": {"ppo": "242 (v2)"},
    "Hopper-v5": {"ppo": "2410 (v3)"},
    "Walker2d-v5": {"ppo": "3479 (v3)"},
    "HalfCheetah-v5": {"ppo": "5819 (v3)", "td3": "9656 (v3)", "sac": "9535 (v3)"},
    "CartPoleNoVel-v1": {"ppo": "500"},
}
CLEANRL = {
    "Hopper-v5": {"ppo": "2383 (v4)"},
    "Walker2d-v5": {"ppo": "2288 (v4)"},
    "HalfCheetah-v5": {"ppo": "1443 (v4)", "td3": "9583 (v4)", "sac": "9635 (v4)"},
    "PongNoFrameskip-v4": {"ppo": "20.4 at 10M"},
}
PAPERS = {
    "HalfCheetah-v5": {"td3": "9637 (v1)"},
    "MinAtar/Breakout-v0": {"dqn": "about 9"},
}


def published(row: Row) -> str:
    sources = {"Zoo": ZOO, "CleanRL": CLEANRL, "paper": PAPERS}.items()
    found = {name: scores.get(row.env, {}).get(row.algo) for name, scores in sources}
    return ", ".join(f"{name} {score}" for name, score in found.items() if score)
