"""Layers for the setting `encoders`. They are descriptions, and need no sizes of their inputs.

>>> from kestrel_rl import PPO, nn
>>> agent = PPO("CatchPixels-v0", encoders=[nn.Conv2d(16, 3), nn.ReLU(), nn.Flatten()])
"""

from ._layers import (
    ELU,
    GELU,
    Attention,
    AvgPool1d,
    AvgPool2d,
    BatchNorm,
    Conv1d,
    Conv2d,
    Dense,
    Dropout,
    Embedding,
    Encoders,
    Flatten,
    GlobalAvgPool,
    GlobalMaxPool,
    GlobalSumPool,
    Layer,
    LayerNorm,
    LeakyReLU,
    Mask,
    MaxPool1d,
    MaxPool2d,
    Pretrained,
    ReLU,
    Residual,
    SiLU,
    Tanh,
    Transpose,
)
from ._torch import from_torch

__all__ = [
    "ELU",
    "GELU",
    "Attention",
    "AvgPool1d",
    "AvgPool2d",
    "BatchNorm",
    "Conv1d",
    "Conv2d",
    "Dense",
    "Dropout",
    "Embedding",
    "Encoders",
    "Flatten",
    "GlobalAvgPool",
    "GlobalMaxPool",
    "GlobalSumPool",
    "Layer",
    "LayerNorm",
    "LeakyReLU",
    "Mask",
    "MaxPool1d",
    "MaxPool2d",
    "Pretrained",
    "ReLU",
    "Residual",
    "SiLU",
    "Tanh",
    "Transpose",
    "from_torch",
]


def __getattr__(name: str) -> object:
    elsewhere = {"Linear": "Dense", "Sequential": "a list", "MultiheadAttention": "Attention"}
    elsewhere |= {f"BatchNorm{axes}d": "BatchNorm" for axes in (1, 2)}
    advice = f"; use {elsewhere[name]}" if name in elsewhere else ""
    raise AttributeError(f"kestrel_rl.nn has no {name}{advice}")
