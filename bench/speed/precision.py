"""Times Kestrel and Stable-Baselines3 in f32 and in bf16, on one core. It needs AVX-512 BF16."""

from dataclasses import replace
from statistics import median

import prepare
import side_kestrel
import side_python
from tables import figure, markdown
from workloads import WORKLOADS, Workload

ROWS = ["sac-cheetah", "ppo-pong"]


def main() -> None:
    args = prepare.parser(__doc__).parse_args()
    if not args.no_build:
        prepare.install_peers(args.venv)
        prepare.install_package(args.venv)

    def seconds(workload: Workload, seed: int) -> list[float]:
        both = [replace(workload, precision=precision) for precision in ["f32", "bf16"]]
        ours = [side_kestrel.train(own, args.venv, seed, args.core)[0] for own in both]
        theirs = [side_python.train("sb3", own, args.venv, seed, args.core) for own in both]
        return [result["train_seconds"] for result in ours + theirs]

    rows = []
    for name in ROWS:
        runs = [seconds(WORKLOADS[name].scaled(args.scale), s + 1) for s in range(args.runs)]
        f32, bf16, *theirs = map(median, zip(*runs, strict=True))
        ratios = [f"{other / bf16:.2f}x" for other in [f32, min(theirs)]]
        rows.append([name, *map(figure, [f32, bf16, *theirs]), *ratios])
    sides = ["Kestrel f32", "Kestrel bf16", "SB3 f32", "SB3 bf16"]
    print(markdown(["workload", *sides, "bf16 vs f32", "bf16 vs SB3's best"], rows))
    print(f"\nCPU: {prepare.cpu_model()}")


if __name__ == "__main__":
    main()
