"""PyTorch's layers as Kestrel's, with their weights. Only its modules' attributes are read."""

from __future__ import annotations

import copy
import hashlib
import os
import pathlib
import sys
from typing import Any, Literal

import numpy as np

from .. import _native
from .._errors import InputError
from . import _layers as nn
from ._torch_graph import Call, Step, Sum, steps

# How PyTorch's tensor lies beside ours. With "last", features are the last axis of both. With
# "channels", its axes are (channels, length), and ours the reverse. With "raised", it has been
# given an axis of channels for a convolution.
Axes = Literal["last", "channels", "image", "raised"]

EPSILON = 1e-5
ACTIVATIONS: dict[str, tuple[type[nn.Layer], str, object]] = {
    "relu": (nn.ReLU, "", None),
    "tanh": (nn.Tanh, "", None),
    "silu": (nn.SiLU, "", None),
    "gelu": (nn.GELU, "approximate", "none"),
    "elu": (nn.ELU, "alpha", 1.0),
    "leakyrelu": (nn.LeakyReLU, "negative_slope", 0.01),
}
POOLS = {
    "maxpool1d": nn.MaxPool1d,
    "maxpool2d": nn.MaxPool2d,
    "avgpool1d": nn.AvgPool1d,
    "avgpool2d": nn.AvgPool2d,
}
GLOBAL_POOLS = {
    "mean": nn.GlobalAvgPool,
    "sum": nn.GlobalSumPool,
    "max": nn.GlobalMaxPool,
    "amax": nn.GlobalMaxPool,
}


def from_torch(
    module: Any, frozen: bool | None = None, path: str | os.PathLike[str] | None = None
) -> nn.Pretrained:
    """A layer that does what a PyTorch module does in `eval` mode, with a copy of its weights.

    As the first layer, it gets its part of the observation as it is. Only an image of bytes from 0
    to 255 comes divided by 255, unless the module begins with a division of its own.

    Weights that are `frozen` do not learn. By default, they are if none requires a gradient. With
    a `path` they are written to a new file, so that a run's `config.toml` can start other runs.
    """
    base: Any = getattr(sys.modules.get("torch.nn"), "Module", ())
    if not isinstance(module, base):
        raise InputError(f"from_torch takes a torch.nn.Module, and not {module!r:.80}")
    learns = {own.requires_grad for own in module.parameters()}
    if frozen is None and len(learns) > 1:
        raise InputError(
            "only some of the module's weights require a gradient; convert those and the others "
            "apart, one after another, or give frozen=True or False"
        )
    converter = _Converter(learns == {False} if frozen is None else bool(frozen))
    layers = converter.whole(steps(module))
    contents = _native.pack_weights(converter.tensors)
    name = f"from_torch:{hashlib.sha256(contents).hexdigest()[:16]}"
    name = name if path is None else _written(contents, pathlib.Path(path).absolute())
    original = copy.deepcopy(module).cpu().float().eval()
    return nn.Pretrained(layers, name, converter.frozen, converter.divisor, contents, original)


def _written(contents: bytes, path: pathlib.Path) -> str:
    if not path.exists():
        path.write_bytes(contents)
    elif path.read_bytes() != contents:
        raise InputError(
            f"from_torch writes to path, and {path} holds something else; name a new file"
        )
    return str(path)


def as_array(tensor: Any) -> Any:
    return tensor.detach().cpu().double().numpy()


def _sides(sides: Any) -> Any:
    return sides if isinstance(sides, int) else sides[0] if len(sides) == 1 else tuple(sides)


def _expect(call: Call, name: str, wanted: object, place: int = 9) -> None:
    if (given := call.argument(place, name, wanted)) != wanted:
        raise call.refusal(f"its {name} is {given!r}, and only {wanted!r} is converted")


def _awaits_channels(steps: list[Step]) -> bool:
    """Whether the first of them that is no activation is a convolution or a pooling in 1-D."""
    kinds = (own.kind.lower().replace("_", "") if isinstance(own, Call) else "" for own in steps)
    kind = next((own for own in kinds if own not in [*ACTIVATIONS, "dropout"]), "")
    return kind.endswith(("conv1d", "pool1d"))


class _Converter:
    def __init__(self, frozen: bool) -> None:
        self.tensors: list[tuple[str, Any]] = []
        self.frozen = frozen
        self._axes: Axes = "last"
        self._gives_pair = False
        self.divisor: float | None = None

    def whole(self, steps: list[Step]) -> list[nn.Layer]:
        for step in steps:
            if isinstance(step, Sum) or step.kind not in ("truediv", "div", "float", "permute"):
                break
            if "div" in step.kind and isinstance(step.args[0], int | float) and not step.kwargs:
                self.divisor, steps = float(step.args[0]), [own for own in steps if own is not step]
                break
        layers = self.all(steps)
        return [*layers, nn.Transpose()] if self._axes == "channels" else layers

    def all(self, steps: list[Step]) -> list[nn.Layer]:
        layers = []
        for place, own in enumerate(steps):
            if isinstance(own, Sum):
                layers += self._sum(own)
                continue
            if own.kind == "BatchNorm1d" and _awaits_channels(steps[place + 1 :]):
                layers += self._turn(own, "channels")
            layers += self._call(own)
        return layers

    def _sum(self, step: Sum) -> list[nn.Layer]:
        start, ends = self._axes, []
        for path in step.paths:
            self._axes = start
            ends.append((self.all(path), self._axes))
        if any(axes == "channels" for _, axes in ends):
            self._axes = "channels"
            ends = [([*own, nn.Transpose()] if axes == "last" else own, axes) for own, axes in ends]
        elif any(axes == "image" for _, axes in ends):
            self._axes = "image"
        return [nn.Residual(ends[0][0], shortcut=ends[1][0])]

    def _keep(self, call: Call, **arrays: Any) -> None:
        for name, array in arrays.items():
            self.tensors.append((f"{len(self.tensors):05} {call.name} {name}", array))

    def _keep_linear(self, call: Call, weight: Any, bias: Any) -> None:
        outputs = weight.shape[-1]
        self._keep(call, weight=weight, bias=np.zeros(outputs) if bias is None else as_array(bias))

    def _turn(self, call: Call, wanted: Axes) -> list[nn.Layer]:
        """What brings our axes into place for a layer that takes those that are `wanted`."""
        before, self._axes = self._axes, wanted
        if (before, wanted) in [("image", "last"), ("raised", "last"), ("image", "channels")]:
            raise call.refusal("it would act along an image's width; flatten before it")
        if (before, wanted) == ("channels", "image"):
            raise call.refusal("it follows a layer of one dimension")
        is_swapped = "channels" in (before, wanted) and before != wanted
        return [nn.Transpose()] if is_swapped else []

    def _call(self, call: Call) -> list[nn.Layer]:
        kind, is_module = call.kind.lower().replace("_", ""), call.module is not None
        gives_pair, self._gives_pair = self._gives_pair, kind in ("max", "multiheadattention")
        if gives_pair and (kind, call.args) in [("getitem", (0,)), ("getattr", ("values",))]:
            return []
        if kind in ACTIVATIONS:
            layer, name, usual = ACTIVATIONS[kind]
            _expect(call, name, usual, 0 if name else 9)
            return [layer()]
        if kind in POOLS:
            return self._pool(call, kind)
        if kind in GLOBAL_POOLS:
            return self._reduce(call, GLOBAL_POOLS[kind])
        match kind:
            case "identity" | "contiguous" | "float" | "long":
                return []
            case "dropout":
                return self._dropout(call.argument(0, "p", 0.5))
            case "linear" if is_module:
                return self._turn(call, "last") + self._dense(call, call.module)
            case "conv1d" | "conv2d" if is_module:
                return self._conv(call)
            case "layernorm" if is_module:
                return self._turn(call, "last") + self._layer_norm(call, call.module)
            case "batchnorm1d" | "batchnorm2d":
                return self._batch_norm(call)
            case "embedding" if is_module:
                _expect(call, "max_norm", None)
                self._keep(call, weight=as_array(call.module.weight))
                return [nn.Embedding(call.module.embedding_dim, count=call.module.num_embeddings)]
            case "multiheadattention":
                return self._turn(call, "last") + self._attention(call, call.module)
            case "transformerencoderlayer" | "transformerencoder":
                return self._turn(call, "last") + self._transformer(call)
            case (
                "adaptiveavgpool1d"
                | "adaptiveavgpool2d"
                | "adaptivemaxpool1d"
                | "adaptivemaxpool2d"
            ):
                if np.any(np.array(call.argument(0, "output_size")) != 1):
                    raise call.refusal("only an output_size of 1 is converted")
                turn = self._turn(call, "image" if "2d" in kind else "channels")
                self._axes = "last"
                return [*turn, nn.GlobalAvgPool() if "avg" in kind else nn.GlobalMaxPool()]
            case "flatten" | "view" | "reshape":
                return self._flatten(call, kind)
            case "squeeze" if self._axes == "last":
                return []
            case "unsqueeze" | "transpose" | "permute":
                return self._move_axes(call, kind)
        remedy = "it is none of the layers that the manual lists; replace it, or end before it"
        if kind == "getitem" and isinstance(call.args[0], str):
            remedy = (
                "convert one module for each part of the observation, and name each in encoders"
            )
        raise call.refusal(remedy)

    def _dropout(self, p: float) -> list[nn.Layer]:
        return [nn.Dropout(p)] if p > 0 and not self.frozen else []

    def _dense(self, call: Call, linear: Any) -> list[nn.Layer]:
        self._keep_linear(call, as_array(linear.weight).T, linear.bias)
        return [nn.Dense(linear.out_features)]

    def _conv(self, call: Call) -> list[nn.Layer]:
        conv, is_2d = call.module, call.kind == "Conv2d"
        _expect(call, "groups", 1)
        _expect(call, "padding_mode", "zeros")
        reach = np.multiply(np.subtract(conv.kernel_size, 1), conv.dilation)
        if conv.padding == "same" and (reach % 2).any():
            raise call.refusal("its padding differs from side to side; use an odd kernel_size")
        padding = {"valid": 0, "same": (reach // 2).tolist()}.get(conv.padding, conv.padding)
        weight = as_array(conv.weight) if is_2d else as_array(conv.weight)[:, :, None]
        self._keep_linear(call, weight.transpose(2, 3, 1, 0), conv.bias)
        given = {"stride": conv.stride, "padding": padding, "dilation": conv.dilation}
        window = {name: _sides(sides) for name, sides in given.items()}
        layer = (nn.Conv2d if is_2d else nn.Conv1d)(
            conv.out_channels, _sides(conv.kernel_size), **window
        )
        return [*self._turn(call, "image" if is_2d else "channels"), layer]

    def _pool(self, call: Call, kind: str) -> list[nn.Layer]:
        kernel, padding = call.argument(0, "kernel_size"), call.argument(2, "padding", 0)
        _expect(call, "ceil_mode", False, 4 if "max" in kind else 3)
        if "max" in kind and np.any(np.array(call.argument(3, "dilation", 1)) != 1):
            raise call.refusal("only a dilation of 1 is converted")
        if "avg" in kind:
            _expect(call, "divisor_override", None, 5)
        if "avg" in kind and np.any(padding):
            _expect(call, "count_include_pad", True, 4)
        layer = POOLS[kind](*map(_sides, [kernel, call.argument(1, "stride") or kernel, padding]))
        return [*self._turn(call, "image" if "2d" in kind else "channels"), layer]

    def _reduce(self, call: Call, layer: type[nn.Layer]) -> list[nn.Layer]:
        axes = set(np.ravel(call.argument(0, "dim")).tolist())
        over_places = {"last": [{1}, {-2}], "channels": [{2}, {-1}], "image": [{2, 3}, {-2, -1}]}
        if axes not in over_places.get(self._axes, []):
            raise call.refusal("only a reduction over all pixels or rows is converted")
        _expect(call, "keepdim", False, 1)
        self._axes = "last"
        return [layer()]

    def _layer_norm(self, call: Call, norm: Any) -> list[nn.Layer]:
        if (
            type(norm).__name__ != "LayerNorm"
            or len(norm.normalized_shape) != 1
            or norm.eps != EPSILON
        ):
            raise call.refusal(
                f"only a LayerNorm over the last axis with eps={EPSILON} is converted"
            )
        self._keep_affine(call, norm, norm.normalized_shape[0])
        return [nn.LayerNorm()]

    def _keep_affine(self, call: Call, norm: Any, width: int) -> None:
        gain = np.ones(width) if norm.weight is None else as_array(norm.weight)
        self._keep(
            call, gain=gain, bias=np.zeros(width) if norm.bias is None else as_array(norm.bias)
        )

    def _batch_norm(self, call: Call) -> list[nn.Layer]:
        _expect(call, "track_running_stats", True)
        norm = call.module
        if norm.eps < EPSILON:
            raise call.refusal(f"only an eps of {EPSILON} or more is converted")
        self._keep_affine(call, norm, norm.num_features)
        variance = as_array(norm.running_var) + (norm.eps - EPSILON)
        self._keep(call, running_mean=as_array(norm.running_mean), running_var=variance)
        return [nn.BatchNorm()]

    def _attention(self, call: Call, own: Any) -> list[nn.Layer]:
        masks = [call.kwargs.get(name) for name in ("key_padding_mask", "attn_mask", "is_causal")]
        if not own.batch_first or any(masks) or len(call.args) > 2:
            raise call.refusal("it needs batch_first=True and no mask; put nn.Mask before it")
        if own.in_proj_weight is None or own.bias_k is not None or own.add_zero_attn:
            raise call.refusal("only plain self-attention is converted")
        self._keep_linear(call, as_array(own.in_proj_weight).T, own.in_proj_bias)
        self._keep_linear(call, as_array(own.out_proj.weight).T, own.out_proj.bias)
        return [nn.Attention(own.num_heads)]

    def _transformer(self, call: Call) -> list[nn.Layer]:
        if call.args or any(call.kwargs.values()):
            raise call.refusal("it must have no mask; put nn.Mask before it")
        layers: list[nn.Layer] = []
        for block in getattr(call.module, "layers", [call.module]):
            if type(block).__name__ != "TransformerEncoderLayer":
                raise call.refusal(f"it holds a {type(block).__name__}; list those in a Sequential")
            for norm, part in [(block.norm1, self._attend), (block.norm2, self._feed_forward)]:
                before = self._layer_norm(call, norm) if block.norm_first else []
                layers.append(nn.Residual(before + part(call, block)))
                layers += [] if block.norm_first else self._layer_norm(call, norm)
        last = getattr(call.module, "norm", None)
        return layers if last is None else layers + self._layer_norm(call, last)

    def _attend(self, call: Call, block: Any) -> list[nn.Layer]:
        return self._attention(call, block.self_attn) + self._dropout(block.dropout1.p)

    def _feed_forward(self, call: Call, block: Any) -> list[nn.Layer]:
        own, name = block.activation, getattr(block.activation, "__name__", None)
        activation = Call(name or type(own).__name__, call.name, None if name else own, (), {})
        inner = self._dense(call, block.linear1) + self._call(activation)
        outer = self._dense(call, block.linear2) + self._dropout(block.dropout2.p)
        return inner + self._dropout(block.dropout.p) + outer

    def _flatten(self, call: Call, kind: str) -> list[nn.Layer]:
        if kind == "flatten":
            is_whole = (call.argument(0, "start_dim"), call.argument(1, "end_dim", -1)) == (1, -1)
        else:
            is_packed = len(call.args) == 1 and isinstance(call.args[0], tuple | list)
            is_whole = len(call.args[0] if is_packed else call.args) == 2
        if not is_whole or self._axes == "raised":
            raise call.refusal("only a flattening of all axes after the batch's is converted")
        before, self._axes = self._axes, "last"
        return [nn.Transpose(), nn.Flatten()] if before == "channels" else [nn.Flatten()]

    def _move_axes(self, call: Call, kind: str) -> list[nn.Layer]:
        axes = np.ravel([*call.args, *call.kwargs.values()]).tolist()
        swaps = [[0, 2, 1]] if kind == "permute" else [[1, 2], [2, 1], [-1, -2], [-2, -1]]
        if self._axes == "last" and (kind, axes) in [("unsqueeze", [1]), ("permute", [0, 3, 1, 2])]:
            self._axes = "raised"
        elif axes in swaps and self._axes in ("last", "channels"):
            self._axes = "last" if self._axes == "channels" else "channels"
        else:
            raise call.refusal("only a move of channels to the front, or back, is converted")
        return []
