"""Times updates from pixels on a GPU: Kestrel's, and the same in eager PyTorch on the same card."""

import json
import statistics

import prepare
from process import HERE, note, results
from workloads import Settings

ATARI: Settings = {"net_arch": [], "features_dim": 512}
REPLAY: Settings = {"buffer_size": 2048, "learning_starts": 0, "train_freq": 1}
# The image, the size of the action, the gradient steps to time, and the settings.
UPDATES = {
    "ppo": ([4, 84, 84], 6, 160, ATARI | {"n_steps": 1024, "n_epochs": 4, "batch_size": 256}),
    "dqn": ([4, 84, 84], 6, 500, ATARI | REPLAY | {"batch_size": 32}),
    "curl": (
        [9, 100, 100],
        6,
        100,
        REPLAY | {"net_arch": [1024, 1024], "features_dim": 50, "crop_size": 84, "batch_size": 512},
    ),
}
SIDES = ["kestrel", "eager"]


def main() -> None:
    parser = prepare.parser(__doc__, pins=False)
    parser.add_argument("updates", nargs="*", metavar="ALGO", help=f"default: {' '.join(UPDATES)}")
    parser.add_argument(
        "--torch-device", default="cuda", metavar="NAME", help="PyTorch's name for the card"
    )
    args = parser.parse_args()
    if not set(args.updates) <= set(UPDATES):
        parser.error(f"the updates are {', '.join(UPDATES)}")
    prepare.install_peers(args.venv)
    if not args.no_build:
        prepare.install_package(args.venv, "-C", "build-args=--features gpu")

    rows, devices = [], set()
    for algo in args.updates or UPDATES:
        image, actions, steps, settings = UPDATES[algo]
        job = {"algo": algo, "image": image, "actions": actions, "settings": settings}
        job |= {"steps": max(1, round(steps * args.scale)), "torch_device": args.torch_device}
        times: dict[str, list[float]] = {side: [] for side in SIDES}
        for side in SIDES * args.runs:
            worker = [prepare.python(args.venv), HERE / "workers" / "updates.py", side]
            [result] = results([*worker, json.dumps(job)])
            times[side].append(result["milliseconds"])
            devices.add(f"- {side}: {result['device']}")
            note(f"{algo} {side}: {result['milliseconds']:.2f} ms")
        ours, theirs = (statistics.median(times[side]) for side in SIDES)
        rows.append(f"| {algo} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.2f}x |")
    print("Median milliseconds for a gradient step, from a batch on the host.\n")
    print("| update | Kestrel | PyTorch | speed-up |", "|---" * 4 + "|", *rows, "", sep="\n")
    print(*sorted(devices), sep="\n")


if __name__ == "__main__":
    main()
