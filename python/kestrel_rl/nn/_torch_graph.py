"""A PyTorch module's `forward` as a chain of steps, with a branch for each sum of two paths."""

from __future__ import annotations

import importlib
import traceback
from dataclasses import dataclass
from typing import Any

from .._errors import InputError


@dataclass(eq=False)
class Call:
    """A module of `torch.nn`, a function or a method, on the step before."""

    kind: str
    """Such as `Conv2d` or `relu`."""
    name: str
    module: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def argument(self, place: int, name: str, default: Any = None) -> Any:
        """One after the input, from 0 on, or else the module's attribute of that `name`."""
        if self.module is not None:
            return getattr(self.module, name, default)
        return self.args[place] if place < len(self.args) else self.kwargs.get(name, default)

    def refusal(self, cause: str) -> InputError:
        return InputError(f"from_torch cannot convert {self.name} ({self.kind}): {cause}")


@dataclass(eq=False)
class Sum:
    paths: tuple[list[Step], list[Step]]


Step = Call | Sum


def steps(module: Any) -> list[Step]:
    torch = importlib.import_module("torch")
    tracer = torch.fx.Tracer()
    tracer.to_bool = _pass_assertion
    root = torch.nn.Sequential(module) if tracer.is_leaf_module(module, "") else module
    try:
        graph = tracer.trace(root)
    except Exception as error:
        raise InputError(
            f"from_torch cannot follow the forward of {type(module).__name__}: {error}; it must do "
            "the same for every input, on one tensor"
        ) from error
    paths: dict[Any, list[Step]] = {}
    for node in graph.nodes:
        if node.op == "placeholder":
            if paths:
                raise InputError(f"from_torch takes one input, and {node.target} is a second")
            paths[node] = []
        elif node.op == "output":
            if not isinstance(node.args[0], torch.fx.Node) or node.args[0] not in paths:
                raise InputError("from_torch takes a module that returns one tensor")
            return paths[node.args[0]]
        elif not _is_about_shapes(node):
            paths[node] = _path(node, _call(root, node), paths)
    raise AssertionError("a graph ends in its output")


def _pass_assertion(condition: Any) -> bool:
    """What is only asserted is taken to hold. The caller's caller is the module's own code."""
    line = traceback.extract_stack(limit=3)[0].line or ""
    if not line.startswith("assert "):
        raise TypeError(f"`{line}` depends on its input")
    return True


def _kind(node: Any) -> str:
    return str(getattr(node.target, "__name__", node.target))


def _is_about_shapes(node: Any) -> bool:
    if node.op == "call_module" or not node.all_input_nodes:
        return False
    is_shape = _kind(node) == "size" or (_kind(node) == "getattr" and node.args[1] == "shape")
    return is_shape or all(map(_is_about_shapes, node.all_input_nodes))


def _call(root: Any, node: Any) -> Call:
    if node.op == "call_module":
        module = root.get_submodule(node.target)
        return Call(type(module).__name__, repr(node.target), module, node.args[1:], node.kwargs)
    if node.op == "get_attr":
        call = Call("a tensor", repr(node.target), None, (), {})
        raise call.refusal("only the weights of torch.nn's own layers are converted; use those")
    return Call(_kind(node), f"the call {node.name}", None, node.args[1:], node.kwargs)


def _path(node: Any, call: Call, paths: dict[Any, list[Step]]) -> list[Step]:
    inputs = [own for own in node.all_input_nodes if own in paths]
    users = [own for own in inputs[0].users if not _is_about_shapes(own)] if inputs else []
    if call.kind.endswith("_") or (call.argument(9, "inplace") and len(users) > 1):
        raise call.refusal("it changes its input in place; use the form that does not")
    if call.kind.startswith("Lazy"):
        raise call.refusal("it has no weights yet; run the module once")
    if getattr(call.module, "_forward_hooks", 0) or getattr(call.module, "_forward_pre_hooks", 0):
        raise call.refusal("it has a hook; remove that")
    if call.kind == "add" and len(inputs) == 2 and not call.kwargs:
        longer, shorter = sorted((paths[own] for own in inputs), key=len, reverse=True)
        common = next((i for i, own in enumerate(shorter) if own is not longer[i]), len(shorter))
        return [*longer[:common], Sum((longer[common:], shorter[common:]))]
    if len(inputs) != 1:
        raise call.refusal("it takes several tensors, and only a sum of two is converted")
    return [*paths[inputs[0]], call]
