"""An agent as a pickle: its checkpoint, and the environments that it was given."""

import copyreg
import pickle
import warnings
from typing import Any

from ._agent import Agent
from ._errors import KestrelWarning
from ._loading import load
from ._registry import CLASSES
from ._temp_files import file_with, written_by


def _reduced(agent: Agent) -> tuple[Any, ...]:
    import cloudpickle  # type: ignore[import-untyped]

    try:
        envs = cloudpickle.dumps(agent._given)
    except Exception as error:
        text = (
            f"the environment cannot be pickled ({error}), so the copy can only predict; to train "
            "it, give the agent a function that makes the environment"
        )
        warnings.warn(text, KestrelWarning, stacklevel=2)
        envs = pickle.dumps((None, None))
    return _unpickled, (written_by(agent.save), envs)


def _unpickled(checkpoint: bytes, envs: bytes) -> Agent:
    env, eval_env = pickle.loads(envs)
    with file_with(checkpoint) as path:
        return load(path, env, **({} if eval_env is None else {"eval_env": eval_env}))


for _class in CLASSES.values():
    copyreg.pickle(_class, _reduced)
