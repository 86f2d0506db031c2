"""Runs, compared as `kestrel report` does."""

import html
import json
from collections.abc import Sequence
from typing import Any

from . import _native
from ._arguments import Path


class Report:
    """It prints as a table, and shows its page in a notebook."""

    def __init__(self, inner: _native.Report) -> None:
        self._inner = inner

    @property
    def groups(self) -> list[dict[str, Any]]:
        """The table's rows, ready for `pandas.DataFrame`."""
        return list(json.loads(self._inner.summary()))

    def save(self, path: Path, by_time: bool = False) -> None:
        """Writes the page (`.html`), the curves (`.svg`, also `by_time`) or the data (`.csv`)."""
        self._inner.save(path, by_time)

    def __repr__(self) -> str:
        return self._inner.table()

    def _repr_html_(self) -> str:
        """In a frame, so that its styles stay out of the notebook."""
        style = "width: 100%; height: 720px; border: 0; resize: vertical"
        page = html.escape(self._inner.page())
        return f'<iframe title="Report" sandbox style="{style}" srcdoc="{page}"></iframe>'


def report(*dirs: Path, group_by: str | Sequence[str] = (), metric: str | None = None) -> Report:
    """Compares the runs in and under some directories.

    `group_by` takes `algo`, `preset`, `folder` or settings, and is by default whatever differs,
    apart from the seed. `metric` is by default the return in evaluations.
    """
    if not dirs or isinstance(dirs[0], list | tuple):
        raise TypeError("report takes run directories or folders of them, as report(first, second)")
    keys = [group_by] if isinstance(group_by, str) else list(group_by)
    return Report(_native.Report(list(dirs), keys, metric))
