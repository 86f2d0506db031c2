"""`python side_kestrel.py SIDE TASK SEED STEPS DIR` trains `auto` in DIR, and prints its curve."""

import json
import sys
import time
from pathlib import Path

import kestrel_rl as kr
from tasks import BY_NAME, for_kestrel

POINTS = 15


def main(side: str, name: str, seed: int, steps: int, folder: Path) -> None:
    task, env, kept = BY_NAME[name], for_kestrel(name), folder / "curve.json"
    curve = json.loads(kept.read_text()) if kept.exists() else []
    if curve:
        agent = kr.load(folder / f"{len(curve)}.safetensors", env)
    else:
        # What it chooses for a smaller observation.
        no_sale = {"sale_dim": 0, "gradient_steps": 2 if steps <= 150_000 else 1}
        own = no_sale if side == "no-sale" else {}
        agent = kr.Auto(env, seed=seed, steps=steps, threads=1, **own)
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
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), Path(sys.argv[5]))
