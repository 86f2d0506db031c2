"""The file of raw results: a JSON list with one record a run."""

import json
from pathlib import Path

from process import Result
from workloads import Workload


def load(path: Path) -> list[Result]:
    return list(json.loads(path.read_text())) if path.exists() else []


def add(path: Path, record: Result) -> None:
    """Stores `record`, and drops what earlier invocations measured for its workload and side."""
    kept = [
        old
        for old in load(path)
        if (old["workload"], old["side"]) != (record["workload"], record["side"])
        or old["started"] == record["started"]
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".tmp")
    draft.write_text(json.dumps([*kept, record], indent=1) + "\n")
    draft.replace(path)


def identity(workload: Workload) -> Result:
    """The fields by which a record is known to have done this very work."""
    return {
        "workload": workload.name,
        "env": workload.env,
        "steps_asked": workload.steps,
        "settings": workload.settings,
    }


def of(workload: Workload, records: list[Result]) -> list[Result]:
    return [record for record in records if identity(workload).items() <= record.items()]
