"""A class for each algorithm, with a signature and a docstring that come from its Rust config."""

import functools
import inspect
import json
import textwrap
from typing import Any

from . import _native
from ._agent import Agent

ALGORITHMS: list[dict[str, Any]] = json.loads(_native.registry())

COMMON = {
    "env": "A name, a Gymnasium Env or VectorEnv, a PettingZoo ParallelEnv, a function that makes "
    "one, or Spaces.",
    "data": "A log: an .npz or CSV file, a dict of arrays, a DataFrame, a Minari data set, or any "
    "of those as a Data. An offline algorithm learns from it alone, and others add it to replay.",
    "init_from": "An agent, a policy or a file of either, whose weights it starts from. Of one "
    "that was trained on a log, another algorithm takes the actor.",
    "preset": 'Settings that lie over the defaults: a preset\'s name, None, or with "auto" the '
    "one tuned for the environment's name, if there is one.",
    "config": "A TOML file of settings, which wins over the preset.",
    "out": "A run directory to keep. Without one, nothing is written.",
    "ray": 'The Ray cluster whose workers step the environments: "local", "auto" or "HOST:PORT".',
}


# Algorithms share most settings, and wrapping each anew would be a fifth of the import's time.
@functools.cache
def _argument(name: str, text: str) -> str:
    return textwrap.fill(f"{name}: {text}", 92, initial_indent=" " * 4, subsequent_indent=" " * 8)


def docstring(algorithm: dict[str, Any]) -> str:
    own = {
        setting["name"]: f"{setting['doc']} Takes {setting['allowed']}; default {setting['shown']}."
        for setting in algorithm["settings"]
    }
    arguments = (_argument(name, text) for name, text in (COMMON | own).items())
    heading = f"{algorithm['about']}.\n\nAction spaces: {algorithm['actions']}.\n\nArgs:"
    return "\n".join([heading, *arguments])


class _Annotation(str):
    def __repr__(self) -> str:
        return self


def _class(algorithm: dict[str, Any]) -> type[Agent]:
    _, *common, _ = inspect.signature(Agent.__init__).parameters.values()
    own = [
        inspect.Parameter(
            setting["name"],
            inspect.Parameter.KEYWORD_ONLY,
            default=setting["default"],
            annotation=_Annotation(setting["annotation"]),
        )
        for setting in algorithm["settings"]
    ]
    members = {
        "__doc__": docstring(algorithm),
        "__module__": "kestrel_rl",
        "__signature__": inspect.Signature(common + own),
        "_algorithm": algorithm["name"],
    }
    return type(algorithm["class"], (Agent,), members)


CLASSES = {algorithm["name"]: _class(algorithm) for algorithm in ALGORITHMS}
