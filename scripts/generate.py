"""Writes the files that derive from the Rust configs. Run it after changing a setting."""

import json
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

from kestrel_rl._registry import ALGORITHMS, COMMON

ROOT = Path(__file__).parent.parent

STUB = """\
# Written by scripts/generate.py from the Rust configs.
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from typing_extensions import Unpack

from ._agent import Agent
from ._arguments import Path
from ._data import Log
from ._policy import Actor
from ._sources import Environment
from ._spaces import Spaces
from .nn import Encoders

__all__ = {names}

class _Layers(TypedDict, total=False):
    data: Log | None
    {data}
    init_from: Path | Actor | None
    {init_from}
    preset: str | None
    {preset}
    config: Path | None
    {config}
    out: Path | None
    {out}
    ray: str | None
    {ray}
"""
CLASS = """
class _{name}({groups}, total=False): ...

class {name}(Agent):
    {doc}

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_{name}]
    ) -> None: ...
"""
PAGE = """\
<!-- Written by scripts/generate.py from the Rust configs. -->
# Settings

The hyperparameters of every algorithm. The same keys work in a TOML file, in `--set KEY=VALUE` and
as Python keywords. Single keys override a file, then a preset, then the defaults.
`kestrel config ALGO [ENV]` prints the result.

A setting that an algorithm does not have is an error. A star marks those that `agent.set` cannot
change.
"""
COMBINATIONS = """\
<!-- Written by scripts/generate.py from the registry. -->
# What combines

[Pixels, memory and curiosity](pixels-memory-curiosity.md),
[prioritized replay](algorithms.md#replay-buffer) and [action masks](environments.md#action-masks)
work together in any selection that an algorithm's row allows. Any other is an error.

"""

Setting = dict[str, Any]
# A setting as each algorithm that has it describes it.
Owners = dict[str, Setting]


def groups() -> dict[tuple[str, ...], list[Owners]]:
    """Settings of one name and meaning, gathered by the algorithms that share them."""
    settings: dict[tuple[str, ...], Owners] = {}
    for algorithm in ALGORITHMS:
        for setting in algorithm["settings"]:
            key = setting["name"], meaning(setting), setting["annotation"]
            settings.setdefault(key, {})[algorithm["name"]] = setting
    shared: dict[tuple[str, ...], list[Owners]] = {}
    for owners in settings.values():
        shared.setdefault(tuple(owners), []).append(owners)
    return dict(sorted(shared.items(), key=lambda group: -len(group[0])))


def meaning(setting: Setting) -> str:
    return f"{setting['doc']} Takes {setting['allowed']}."


def quoted(doc: str) -> str:
    return '"""' + textwrap.fill(doc, 90, subsequent_indent=" " * 4) + '"""'


def stub() -> str:
    classes = [algorithm["class"] for algorithm in ALGORITHMS]
    names = json.dumps(sorted(classes, key=lambda x: (not x.isupper(), x)))
    text = STUB.format(names=names, **{key: quoted(doc) for key, doc in COMMON.items()})
    for number, group in enumerate(groups().values()):
        text += f"\nclass _Group{number}(TypedDict, total=False):\n"
        for setting, *_ in (owners.values() for owners in group):
            text += (
                f"    {setting['name']}: {setting['annotation']}\n    {quoted(meaning(setting))}\n"
            )
    for algorithm in ALGORITHMS:
        own = [f"_Group{n}" for n, names in enumerate(groups()) if algorithm["name"] in names]
        doc = quoted(f"{algorithm['about']}. Action spaces: {algorithm['actions']}.")
        text += CLASS.format(name=algorithm["class"], doc=doc, groups=", ".join(["_Layers", *own]))
    ruff = [sys.executable, "-m", "ruff", "format", "--stdin-filename", "stub.pyi"]
    return subprocess.check_output(ruff, input=text, text=True, cwd=ROOT)


def defaults(owners: Owners) -> str:
    """The commonest default, and then who departs from it."""
    usual, *others = (
        value for value, _ in Counter(s["shown"] for s in owners.values()).most_common()
    )
    who = {value: [name for name, s in owners.items() if s["shown"] == value] for value in others}
    return "<br>".join([f"`{usual}`", *(f"{', '.join(who[value])}: `{value}`" for value in others)])


def page() -> str:
    text, everyone = PAGE, [algorithm["name"] for algorithm in ALGORITHMS]
    for names, group in groups().items():
        rest = [name for name in everyone if name not in names]
        but = f"All except {', '.join(rest)}" if rest else "Every algorithm"
        text += f"\n## {but if len(rest) < len(names) else ', '.join(names)}\n"
        text += "\n| setting | default | meaning |\n|---|---|---|\n"
        for owners in group:
            setting, *_ = owners.values()
            star = "" if all(s["is_live"] for s in owners.values()) else " \\*"
            text += f"| `{setting['name']}`{star} | {defaults(owners)} | {meaning(setting)} |\n"
    return text


def combinations() -> str:
    features = [name for name, _ in ALGORITHMS[0]["combines_with"]]
    rows: dict[str, list[str]] = {}
    for algorithm in ALGORITHMS:
        cells = ["yes" if does else "no" for _, does in algorithm["combines_with"]]
        cells[0] = "needed" if algorithm["needs_images"] else cells[0]
        rows.setdefault(" | ".join(cells), []).append(f"`{algorithm['name']}`")
    text = (
        COMBINATIONS + f"| algorithms | {' | '.join(features)} |\n|---{'|---' * len(features)}|\n"
    )
    return text + "".join(f"| {', '.join(names)} | {cells} |\n" for cells, names in rows.items())


FILES = {
    "docs/combinations.md": combinations,
    "python/kestrel_rl/_algorithms.pyi": stub,
    "docs/settings.md": page,
}

if __name__ == "__main__":
    for path, write in FILES.items():
        (ROOT / path).write_text(write(), encoding="utf-8")
