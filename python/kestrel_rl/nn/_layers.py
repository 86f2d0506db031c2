"""Each layer as a value. The native module checks them."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, ClassVar, TypeAlias

Sides: TypeAlias = int | tuple[int, int]


class _Checked(type):
    """PyTorch's layers of the same names take the size of their input first."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        signature = inspect.signature(cls.__init__)  # type: ignore[misc]
        try:
            signature.bind(None, *args, **kwargs)
        except TypeError as error:
            _, *own = signature.parameters.values()
            names = (each.name + "=" * (each.kind == each.KEYWORD_ONLY) for each in own)
            usage = f"nn.{cls.__name__}({', '.join(names)})"
            raise TypeError(f"{error}; write {usage}, without the size of its input") from None
        return super().__call__(*args, **kwargs)


@dataclass(frozen=True)
class Layer(metaclass=_Checked):
    """The base of all layers."""

    _type: ClassVar[str]

    def described(self) -> dict[str, Any]:
        """As a table in a file of settings."""
        own = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return {"type": self._type} | own


Layers: TypeAlias = Layer | Sequence[Layer | str | Mapping[str, Any]]
Encoders: TypeAlias = Layers | Mapping[str, Layers]


@dataclass(frozen=True)
class Dense(Layer):
    """PyTorch's `Linear`, on a vector or on each row."""

    _type = "dense"
    units: int


@dataclass(frozen=True)
class _Conv(Layer):
    channels: int
    kernel_size: Sides
    _: KW_ONLY
    stride: Sides = 1
    padding: Sides = 0
    dilation: Sides = 1


@dataclass(frozen=True)
class _Pool(Layer):
    kernel_size: Sides
    stride: Sides | None = None
    padding: Sides = 0


class Conv1d(_Conv):
    """Along rows, whose features are its channels, or along a vector."""

    _type = "conv1d"


class Conv2d(_Conv):
    """On an image, or on rows as one channel."""

    _type = "conv2d"


class MaxPool1d(_Pool):
    """Each channel's maximum under a window. The stride is by default its size."""

    _type = "max_pool1d"


class MaxPool2d(_Pool):
    """Each channel's maximum under a window. The stride is by default its size."""

    _type = "max_pool2d"


class AvgPool1d(_Pool):
    """Each channel's mean under a window. The stride is by default its size."""

    _type = "avg_pool1d"


class AvgPool2d(_Pool):
    """Each channel's mean under a window. The stride is by default its size."""

    _type = "avg_pool2d"


class GlobalMaxPool(Layer):
    """Each channel's maximum over all pixels or rows."""

    _type = "global_max_pool"


class GlobalAvgPool(Layer):
    """Each channel's mean over all pixels or rows."""

    _type = "global_avg_pool"


class GlobalSumPool(Layer):
    """Each channel's sum over all pixels or rows."""

    _type = "global_sum_pool"


class Flatten(Layer):
    """Makes a vector: of an image channel after channel, and of rows one after another."""

    _type = "flatten"


class Transpose(Layer):
    """Swaps rows and columns."""

    _type = "transpose"


class LayerNorm(Layer):
    """Over a vector, or over the features of each row or pixel."""

    _type = "layer_norm"


class BatchNorm(Layer):
    """Of each feature or channel."""

    _type = "batch_norm"


@dataclass(frozen=True)
class Dropout(Layer):
    """Zeroes a share `p` of its inputs in the pass that a loss fits."""

    _type = "dropout"
    p: float


@dataclass(frozen=True)
class Embedding(Layer):
    """A learned vector of this `size` for each of the space's codes, or of `count` from 0 on."""

    _type = "embedding"
    size: int
    count: int | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Attention(Layer):
    """Self-attention among all rows or pixels, as PyTorch's `MultiheadAttention`."""

    _type = "attention"
    heads: int


@dataclass(frozen=True)
class Residual(Layer):
    """`layers(x) + shortcut(x)`"""

    _type = "residual"
    layers: Layers
    shortcut: Layers = field(default=(), kw_only=True)


@dataclass(frozen=True)
class Mask(Layer):
    """Keeps the rows whose flag is not 0, in another `part` or in a `column` of their own."""

    _type = "mask"
    part: str | None = None
    column: int | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Pretrained(Layer):
    """What `from_torch` gives."""

    _type = "pretrained"
    layers: Layers
    weights: str
    """The path of their file, or else a name for its `contents`."""
    frozen: bool = False
    divisor: float | None = None
    contents: bytes | None = field(default=None, repr=False)
    module: Any = field(default=None, repr=False, compare=False)
    """A copy of the one that it was made of, which a new agent checks it against."""


class ReLU(Layer):
    """max(x, 0)"""

    _type = "relu"


class Tanh(Layer):
    """tanh(x)"""

    _type = "tanh"


class SiLU(Layer):
    """x sigmoid(x)"""

    _type = "silu"


class GELU(Layer):
    """x Phi(x), where Phi is the standard normal distribution function."""

    _type = "gelu"


class ELU(Layer):
    """x above 0, and exp(x) - 1 below."""

    _type = "elu"


class LeakyReLU(Layer):
    """x above 0, and 0.01 x below."""

    _type = "leaky_relu"


def held_weights(encoders: object) -> list[tuple[str, bytes]]:
    """The weights within some `encoders` that are in no file, by their names."""
    if isinstance(encoders, Pretrained) and encoders.contents is not None:
        return [(encoders.weights, encoders.contents)]
    inner = list(encoders.values()) if isinstance(encoders, Mapping) else encoders
    is_list = isinstance(inner, list | tuple)
    return [held for own in inner for held in held_weights(own)] if is_list else []  # type: ignore[attr-defined]
