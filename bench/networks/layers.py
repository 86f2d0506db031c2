"""Times each kind of layer beside PyTorch's, on one core, and prints a table.

    pip install torch && python bench/networks/layers.py [PATTERN]

The sides take turns, and each one's best time counts. PyTorch takes the faster layout of an image.
"""

import re
import subprocess
import sys
import time
from collections.abc import Callable

import torch
from torch import nn

ROUNDS = 3


class Function(nn.Module):
    def __init__(self, function: Callable[..., torch.Tensor], *parts: nn.Module) -> None:
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.function(x, *self.parts)


def attention(absent: torch.Tensor | None) -> nn.Module:
    return Function(
        lambda x, own: own(x, x, x, absent, need_weights=False)[0],
        nn.MultiheadAttention(64, 4, batch_first=True),
    )


def conv(channels: int) -> nn.Module:
    return nn.Conv2d(channels, channels, 3, padding=1)


def cases() -> dict[str, tuple[str, nn.Module, torch.Tensor]]:
    """Each with a description. `layers.rs` has the same by name."""
    large, wide, small = (
        torch.randn(64, *shape) for shape in [(16, 42, 42), (32, 42, 42), (32, 21, 21)]
    )
    rows, block = torch.randn(256, 16, 64), nn.Sequential(nn.ReLU(), conv(32), nn.ReLU(), conv(32))
    return {
        "conv2d 16": ("3x3, 16 to 16 channels", conv(16), large),
        "conv2d 32": ("3x3, 32 to 32", conv(32), small),
        "conv2d dilated": ("3x3, stride 2, 16 to 32", nn.Conv2d(16, 32, 3, 2, 2, 2), large),
        "conv2d grid": ("2x2, 24 to 32", nn.Conv2d(24, 32, 2), torch.randn(256, 24, 7, 7)),
        "conv1d": ("5 wide, 16 to 32", nn.Conv1d(16, 32, 5, padding=2), torch.randn(256, 16, 90)),
        "max_pool2d": ("3x3, stride 2", nn.MaxPool2d(3, 2, 1), wide),
        "avg_pool2d": ("2x2", nn.AvgPool2d(2), wide),
        "global_max_pool": ("", Function(lambda x: x.amax(1)), rows),
        "global_avg_pool": ("", Function(lambda x: x.mean((2, 3))), small),
        "residual": ("two of 3x3", Function(lambda x, own: x + own(x), block), small),
        "batch_norm": ("", nn.BatchNorm2d(32), small),
        "layer_norm": ("", nn.LayerNorm(64), rows),
        "dropout": ("", nn.Dropout(0.1), rows),
        "embedding grid": ("11 codes of 8", nn.Embedding(11, 8), torch.randint(11, (256, 7, 7, 3))),
        "embedding large": (
            "10,000 of 32",
            nn.Embedding(10_000, 32),
            torch.randint(10_000, (256,)),
        ),
        "attention": ("4 heads", attention(None), rows),
        "attention masked": (
            "half of the rows",
            attention(torch.arange(16).expand(256, 16) >= 8),
            rows,
        ),
    }


def seconds(work: Callable[[], object]) -> float:
    """The best of a few rounds."""
    times = []
    for _ in range(5):
        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < 0.03:
            work()
            count += 1
        times.append((time.perf_counter() - start) / count)
    return min(times)


def pytorch(module: nn.Module, x: torch.Tensor) -> list[float]:
    best = [float("inf")] * 2
    for layout in [torch.contiguous_format, torch.channels_last][: 1 + (x.ndim == 4)]:
        own = x.clone(memory_format=layout).requires_grad_(x.is_floating_point())
        module.to(memory_format=layout)
        with torch.no_grad():
            forward = seconds(lambda own=own: module(own))
        best = [
            min(best[0], forward),
            min(best[1], seconds(lambda own=own: module(own).sum().backward())),
        ]
    return best


def main() -> None:
    torch.set_num_threads(1)
    words = ["cargo", "bench", "--quiet", "-p", "kestrel-layers"]
    pipe = subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True, bufsize=1) as ours:
        assert ours.stdin and ours.stdout
        print("| layer | input | forward: ms, speed-up | and backward |\n|---|---|---|---|")
        for name, (about, module, x) in cases().items():
            if not re.search("".join(sys.argv[1:]), name):
                continue
            rounds = []
            for _ in range(ROUNDS):
                ours.stdin.write(name + "\n")
                rounds.append([*map(float, ours.stdout.readline().split()), *pytorch(module, x)])
            best = torch.tensor(rounds).amin(0).tolist()
            cells = [f"{1e3 * best[i]:.2g}, {best[2 + i] / best[i]:.2f}x" for i in (0, 1)]
            title, shape = f"{name}, {about}".strip(", "), "x".join(map(str, x.shape))
            print(f"| {title} | {shape} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
