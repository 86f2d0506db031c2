"""Looking through an environment's wrappers. It need not be one of Gymnasium's."""

from collections.abc import Iterator
from typing import Any

MAX_WRAPPERS = 100


def unwrapped(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


def layers(env: Any) -> Iterator[Any]:
    """An environment's wrappers from the outside in, and last the environment itself."""
    for _ in range(MAX_WRAPPERS):
        yield env
        if (env := getattr(env, "env", None)) is None:
            return


def is_vector(env: Any) -> bool:
    return hasattr(env, "single_observation_space")
