"""Deep reinforcement learning that trains fast on a CPU.

>>> import kestrel_rl as kr
>>> agent = kr.PPO("CartPole-v1", seed=1).learn(50_000)
>>> agent.evaluate().mean
500.0
"""

from . import _startup  # noqa: F401

# isort: split
from . import _algorithms, _pickling, nn  # noqa: F401
from ._agent import Agent, Event
from ._algorithms import *  # noqa: F403
from ._auto import Auto
from ._data import Data
from ._errors import DivergedError, InputError, KestrelWarning, WorkerError
from ._evaluation import Evaluation, evaluate
from ._loading import load, make
from ._native import VERSION
from ._policy import Policy
from ._report import Report, report
from ._sb3 import from_sb3
from ._spaces import Spaces
from ._trackers import MLflow, WandB

__version__: str = VERSION
del VERSION

__all__ = [
    "Agent",
    "Auto",
    "Data",
    "DivergedError",
    "Evaluation",
    "Event",
    "InputError",
    "KestrelWarning",
    "MLflow",
    "Policy",
    "Report",
    "Spaces",
    "WandB",
    "WorkerError",
    "evaluate",
    "from_sb3",
    "load",
    "make",
    "nn",
    "report",
]
__all__ += _algorithms.__all__
