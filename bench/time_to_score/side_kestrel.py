"""`python side_kestrel.py TASK SEED STEPS DIR` trains `auto` in DIR, and prints its curve."""

import json
import sys
import time
from pathlib import Path

import kestrel_rl as kr
from tasks import BY_NAME, for_kestrel

POINTS = 15


def main(name: str, seed: int, steps: int, folder: Path) -> None:
    task, env, kept = BY_NAME[name], for_kestrel(name), folder / "curve.json"
    curve = json.loads(kept.read_text()) if kept.exists() else []
    if curve:
        agent = kr.load(folder / f"{len(curve)}.safetensors", env)
    else:
        agent = kr.Auto(env, seed=seed, steps=steps, threads=1)
    for point in range(len(curve) + 1, POINTS + 1):
        start = time.process_time()
        agent.learn(steps * point // POINTS - agent.steps)
        seconds = (curve[-1][1] if curve else 0) + time.process_time() - start
        score = agent.evaluate(task.episodes if point == POINTS else 5).mean
        curve.append([agent.steps, seconds, score])
        agent.save(folder / f"{point}.safetensors")
        kept.with_suffix(".draft").write_text(json.dumps(curve))
        kept.with_suffix(".draft").replace(kept)
        (folder / f"{point - 1}.safetensors").unlink(missing_ok=True)
    print(json.dumps(curve))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
