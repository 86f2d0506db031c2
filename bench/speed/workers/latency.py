"""Times `import kestrel_rl` and one `predict`, and prints one JSON line."""

import importlib
import json
import statistics
import time
import timeit

CALLS = 10_000


def main() -> None:
    start = time.perf_counter()
    kestrel_rl = importlib.import_module("kestrel_rl")
    import_seconds = time.perf_counter() - start

    # Imported second, so that Kestrel's import pays for NumPy if it loads it.
    numpy = importlib.import_module("numpy")
    names = {
        "agent": kestrel_rl.make("ppo", "CartPole-v1"),
        "obs": numpy.array([0.01, -0.02, 0.03, 0.04], dtype=numpy.float32),
    }
    rounds = timeit.repeat("agent.predict(obs)", globals=names, number=CALLS, repeat=9)
    predict_seconds = statistics.median(rounds) / CALLS
    print(json.dumps({"import_seconds": import_seconds, "predict_seconds": predict_seconds}))


if __name__ == "__main__":
    main()
