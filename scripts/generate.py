"""Writes the files that derive from the Rust configs. Run it after changing a setting."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

from kestrel_rl._registry import ALGORITHMS, docstring

ROOT = Path(__file__).parent.parent

STUB = """\
# Written by scripts/generate.py from the Rust configs.
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ._agent import Agent
from ._arguments import Path
from ._sources import Environment
from ._spaces import Spaces

__all__ = {names}
"""
CLASS = '''
class {name}(Agent):
    """{doc}
    """

    def __init__(self, env: Environment | Spaces, *, preset: str | None = "auto",
        config: Path | None = None, out: Path | None = None, {settings}) -> None: ...
'''
PAGE = """\
<!-- Written by scripts/generate.py from the Rust configs. -->
# Settings

The same keys work in a TOML file, in `--set KEY=VALUE` and as Python keywords. Later layers win:
the defaults, a preset, a file, single keys. `kestrel config ALGO [ENV]` prints the result.

A dash means that the algorithm has no such setting, and refuses it. A star marks the settings
that `agent.set` cannot change.

| setting | {names} | meaning |
|---|{rules}---|
"""


def stub() -> str:
    text = STUB.format(names=json.dumps(sorted(algorithm["class"] for algorithm in ALGORITHMS)))
    for algorithm in ALGORITHMS:
        settings = ", ".join(f"{s['name']}: {s['annotation']} = ..." for s in algorithm["settings"])
        doc = textwrap.indent(docstring(algorithm), " " * 4).lstrip()
        text += CLASS.format(name=algorithm["class"], doc=doc, settings=settings)
    ruff = [sys.executable, "-m", "ruff", "format", "--stdin-filename", "stub.pyi"]
    return subprocess.check_output(ruff, input=text, text=True, cwd=ROOT)


def page() -> str:
    names = [algorithm["name"] for algorithm in ALGORITHMS]
    owners: dict[str, dict[str, Any]] = {}
    for algorithm in ALGORITHMS:
        for setting in algorithm["settings"]:
            owners.setdefault(setting["name"], {})[algorithm["name"]] = setting
    text = PAGE.format(names=" | ".join(names), rules="---|" * len(names))
    for key, own in sorted(owners.items()):
        defaults = [f"`{own[name]['shown']}`" if name in own else "-" for name in names]
        meanings: dict[str, list[str]] = {}
        for name, setting in own.items():
            meanings.setdefault(f"{setting['doc']} Takes {setting['allowed']}.", []).append(name)
        said = [f"{', '.join(who)}: " * (len(meanings) > 1) + doc for doc, who in meanings.items()]
        star = "" if all(setting["is_live"] for setting in own.values()) else " \\*"
        text += f"| `{key}`{star} | {' | '.join(defaults)} | {'<br>'.join(said)} |\n"
    return text


FILES = {"python/kestrel_rl/_algorithms.pyi": stub, "docs/settings.md": page}

if __name__ == "__main__":
    for path, write in FILES.items():
        (ROOT / path).write_text(write(), encoding="utf-8")
