"""PPO's, DQN's and CURL's updates in eager PyTorch, with the networks and the passes of Kestrel's.

Images stay on the host as bytes until they are drawn. PyTorch keeps its fused Adam and its default
precision, which on recent NVIDIA cards is TF32 for convolutions.
"""

import copy
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

GAMMA, TAU = 0.99, 0.005


def mlp(*widths: int) -> nn.Module:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class Encoder(nn.Module):
    def __init__(self, channels: int, width: int, end: nn.Module) -> None:
        super().__init__()
        shapes = [(channels, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)]
        layers = [layer for shape in shapes for layer in (nn.Conv2d(*shape), nn.ReLU())]
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 7 * 7, width), end)

    def forward(self, images: np.ndarray) -> Tensor:
        return self.layers(torch.from_numpy(images).to(next(self.parameters()).device) / 255)


class Stepper:
    def __init__(self, *modules: nn.Module, clip: float | None = None) -> None:
        self.parameters = [parameter for module in modules for parameter in module.parameters()]
        self.optimizer, self.clip = torch.optim.Adam(self.parameters, 1e-4, fused=True), clip

    def minimize(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward(inputs=self.parameters)
        if self.clip:
            nn.utils.clip_grad_norm_(self.parameters, self.clip)
        self.optimizer.step()


class Learner:
    def __init__(self, job: dict[str, Any], images: np.ndarray, device: torch.device) -> None:
        self.settings, self.images, self.size = job["settings"], images, job["actions"]
        self.rng, self.stored = np.random.default_rng(0), len(images) - 1
        self.width = self.settings["features_dim"]
        torch.set_default_device(device)
        end = nn.LayerNorm(self.width) if job["algo"] == "curl" else nn.ReLU()
        self.encoder = Encoder(images.shape[1], self.width, end)
        self.rewards = torch.randn(self.stored)
        self.discrete_actions = torch.randint(self.size, (self.stored, 1))
        self.build()

    def build(self) -> None:
        raise NotImplementedError

    def update(self) -> int:
        raise NotImplementedError

    def draw(self) -> np.ndarray:
        return self.rng.integers(self.stored, size=self.settings["batch_size"])


class Ppo(Learner):
    def build(self) -> None:
        self.head = mlp(self.width, self.size + 1)
        self.stepper = Stepper(self.encoder, self.head, clip=0.5)

    def evaluate_actions(self, rows: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.head(self.encoder(self.images[rows]))
        logs = outputs[:, 1:].log_softmax(1)
        return (
            outputs[:, 0],
            logs.gather(1, self.discrete_actions[rows])[:, 0],
            -(logs.exp() * logs).sum(1),
        )

    def update(self) -> int:
        count, epochs = self.stored // self.settings["batch_size"], self.settings["n_epochs"]
        with torch.no_grad():
            evaluated = [
                self.evaluate_actions(rows) for rows in np.split(np.arange(self.stored), count)
            ]
            values, old, _ = (torch.cat(column) for column in zip(*evaluated, strict=True))
        for _ in range(epochs):
            for rows in np.split(self.rng.permutation(self.stored), count):
                value, log_prob, entropy = self.evaluate_actions(rows)
                advantage, ratio = self.rewards[rows] - values[rows], (log_prob - old[rows]).exp()
                advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
                gain = torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
                error = (value - self.rewards[rows]).square()
                self.stepper.minimize((0.5 * error - gain - 0.01 * entropy).mean())
        return epochs * count


class Dqn(Learner):
    def build(self) -> None:
        self.online = nn.Sequential(self.encoder, mlp(self.width, self.size))
        self.target, self.stepper = copy.deepcopy(self.online), Stepper(self.online, clip=10)

    def update(self) -> int:
        rows = self.draw()
        with torch.no_grad():
            target = self.rewards[rows] + GAMMA * self.target(self.images[rows + 1]).amax(1)
        value = self.online(self.images[rows]).gather(1, self.discrete_actions[rows])[:, 0]
        self.stepper.minimize(functional.smooth_l1_loss(value, target))
        return 1


class Curl(Learner):
    def build(self) -> None:
        hidden, width = self.settings["net_arch"], self.width
        self.actor = mlp(width, *hidden, 2 * self.size)
        self.critics = nn.ModuleList(mlp(width + self.size, *hidden, 1) for _ in range(2))
        self.online = nn.ModuleList([self.encoder, self.critics])
        self.target = copy.deepcopy(self.online)
        self.bilinear, self.log_alpha = nn.Linear(width, width, bias=False), nn.Embedding(1, 1)
        parts = [[self.online], [self.actor], [self.log_alpha], [self.encoder, self.bilinear]]
        self.steppers = [Stepper(*modules) for modules in parts]
        self.actions = 2 * torch.rand(self.stored, self.size) - 1

    def crops(self, rows: np.ndarray) -> np.ndarray:
        side = self.settings["crop_size"]
        windows = np.lib.stride_tricks.sliding_window_view(self.images, (side, side), (2, 3))
        top, left = self.rng.integers(windows.shape[2], size=(2, len(rows)))
        return windows[rows, :, top, left]

    def act(self, features: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self.actor(features).chunk(2, 1)
        noise, log_std = torch.randn_like(mean), log_std.clamp(-5, 2)
        action = (mean + noise * log_std.exp()).tanh()
        return action, (-0.5 * noise**2 - log_std - (1.000001 - action**2).log()).sum(1)

    @staticmethod
    def values(critics: nn.ModuleList, features: Tensor, action: Tensor) -> Tensor:
        return torch.cat([critic(torch.cat([features, action], 1)) for critic in critics], 1)

    def update(self) -> int:
        rows, (encoder, critics) = self.draw(), self.target
        now, after = self.crops(rows), self.crops(rows + 1)
        with torch.no_grad():
            alpha = self.log_alpha.weight.exp()[0]
            action, log_prob = self.act(self.encoder(after))
            value = self.values(critics, encoder(after), action).amin(1) - alpha * log_prob
            target = (self.rewards[rows] + GAMMA * value)[:, None]
        features = self.encoder(now)
        errors = self.values(self.critics, features, self.actions[rows]) - target
        self.steppers[0].minimize(errors.square().mean())

        action, log_prob = self.act(features.detach())
        value = self.values(self.critics, features.detach(), action).amin(1)
        self.steppers[1].minimize((alpha * log_prob - value).mean())
        self.steppers[2].minimize(
            self.log_alpha.weight.sum() * (self.size - log_prob.detach().mean())
        )

        with torch.no_grad():
            positives = encoder(self.crops(rows))
        logits = self.encoder(now) @ self.bilinear(positives).T
        self.steppers[3].minimize(functional.cross_entropy(logits, torch.arange(len(rows))))
        with torch.no_grad():
            torch._foreach_lerp_([*self.target.parameters()], [*self.online.parameters()], TAU)
        return 1


LEARNERS: dict[str, type[Learner]] = {"ppo": Ppo, "dqn": Dqn, "curl": Curl}
