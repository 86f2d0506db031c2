"""`kestrel tune`. The command has checked its arguments, and hands them over as JSON."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import shlex
import signal
import sys
from pathlib import Path
from statistics import fmean
from typing import Any

from .. import _native
from .._errors import InputError
from .._ray import connection
from . import space as spaces
from .training import Pool, Processes, Recipe

BEST = "best.toml"


def tune(request_json: str, out: Path) -> str:
    """Returns what is to be printed."""
    request = json.loads(request_json)
    plan = request["plan"]
    data = {key: plan[key] for key in ["data", "columns", "action_range"] if plan.get(key)}
    algo, env = plan["algo"], plan["env"]
    base = Recipe(algo, env, plan["preset"], plan["settings"], plan.get("auto", {}), data)
    if env is None and algo != "bc":
        raise InputError(
            f"no loss on a log says how good a policy of {algo} is; name an environment to score "
            "trials in, or tune bc"
        )
    given = request["space"]
    space = spaces.default(base) if given is None else spaces.checked(given, base, request["fixed"])
    if request["prints_space"]:
        return spaces.as_toml(space)
    spaces.require_updates(space, base)
    if importlib.util.find_spec("optuna") is None:
        raise InputError("tuning needs Optuna; run pip install 'kestrel-rl[tune]'")
    from .search import Search

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    # Under nohup it is ignored, and stays so.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    search = Search(base, space, request["seeds"], request["objective"], request["prunes"])
    try:
        with contextlib.closing(_pool(request)) as pool, search.kept_in(Path(out)):
            search.run(request["trials"], pool)
            number, score, settings = search.winner()
            config = Path(out) / BEST
            winner = base.with_settings(settings)
            _native.write_config(winner.algo, winner.env, winner.preset, winner.json(), config)
            tuned, untuned = search.check([winner, base], request["check_seeds"], pool)
    except KeyboardInterrupt:
        print("interrupted; the same command continues from here", file=sys.stderr)
        raise

    result = {"config": str(config), "trial": number, "score": score, "settings": settings}
    result |= {"check_seeds": request["check_seeds"], "tuned": tuned, "untuned": untuned}
    return json.dumps(result) if request["json"] else _described(result, base)


def _pool(request: dict[str, Any]) -> Pool:
    if request["ray"] is None:
        return Processes(request["cores"])
    connection.connect(request["ray"])
    from .._ray.trials import Trials

    return Trials(connection.capacity(request["threads"]))


def _described(result: dict[str, Any], base: Recipe) -> str:
    def scores(name: str) -> str:
        each = result[name]
        shown = ", ".join("failed" if x is None else f"{x:.4g}" for x in each)
        return f"  {name:8}{'failed' if None in each else format(fmean(each), '.4g')} ({shown})"

    tuned, untuned = result["tuned"], result["untuned"]
    is_better = None not in tuned and (None in untuned or fmean(tuned) > fmean(untuned))
    settings = spaces.shown(result["settings"])
    lines = [
        f"trial {result['trial']} won with {result['score']:.4g}: {settings}",
        f"on the fresh seeds {', '.join(map(str, result['check_seeds']))}:",
        scores("tuned"),
        scores("untuned"),
        *([] if is_better else ["so the winner is no better there than the untuned settings"]),
        shlex.join(["kestrel", "train", base.algo, *base.words(), "--config", result["config"]]),
    ]
    return "\n".join(lines)
