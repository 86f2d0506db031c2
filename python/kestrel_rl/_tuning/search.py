"""An Optuna study in SQLite. Only this process writes to it."""

from __future__ import annotations

import contextlib
import json
import sqlite3
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from .. import _native
from .._errors import InputError, WorkerError
from .space import Space, shown
from .training import STAGES, Job, Pool, Recipe, Report

STUDY, LOCK = "study.db", ".study.lock"
FORMAT_VERSION = 2
# The winner is checked on other episodes too.
SEARCHED_EPISODES, FRESH_EPISODES = 0, 1
# If the first trials all fail, the fault is likely not in their settings.
MAX_FIRST_FAILURES = 5
NO_UPDATE = "it made no update, so its score is that of its first weights"
# The study, its lock, and the files that SQLite keeps beside each.
_FILES = [name + end for name in (STUDY, LOCK) for end in ("", "-journal", "-wal", "-shm")]


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _refuse_link(path: Path) -> None:
    """SQLite writes in place, and so would write to wherever a link leads."""
    if path.is_symlink() or (path.is_file() and path.stat().st_nlink > 1):
        raise InputError(
            f"{path} is a link, and no study is written through one; put a copy in its place, or "
            "choose another --out"
        )


class Search:
    _study: optuna.Study

    def __init__(
        self, base: Recipe, space: Space, seeds: list[int], objective: str, prunes: bool
    ) -> None:
        self._base, self._space, self._seeds = base, space, seeds
        self._objective, self._prunes = objective, prunes
        self._steps: int = base.config()["steps"]
        self._warned: set[str] = set()
        # Trials compare only while all of this stays the same.
        self._terms: dict[str, Any] = {"algo": base.algo, "env": base.env, "preset": base.preset}
        self._terms |= json.loads(base.json()) | {"steps": self._steps} | base.data
        self._terms |= {"space": space, "seeds": seeds, "objective": objective}

    @contextlib.contextmanager
    def kept_in(self, out: Path) -> Iterator[None]:
        """Opens the study in `out`, or starts one there, for this process alone."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        with contextlib.ExitStack() as stack:
            try:
                out.mkdir(parents=True, exist_ok=True)
                for name in _FILES:
                    _refuse_link(out / name)
                lock = sqlite3.connect(out / LOCK, timeout=0)
                stack.enter_context(contextlib.closing(lock)).execute("BEGIN EXCLUSIVE")
            except (OSError, sqlite3.Error) as error:
                cause = "another process is tuning there" if "locked" in str(error) else error
                raise InputError(f"cannot keep a study in {out}: {cause}; choose --out") from None
            self._open(out.absolute() / STUDY)
            yield

    def _open(self, path: Path) -> None:
        try:
            # A URL cannot hold every path.
            connect = {"creator": lambda: sqlite3.connect(path)}
            storage = optuna.storages.RDBStorage(f"sqlite:///{STUDY}", connect)
            self._study = optuna.create_study(
                storage=storage, study_name="kestrel", direction="maximize", load_if_exists=True
            )
        except Exception as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{path} cannot be read ({cause}); choose another --out") from None
        study = self._study
        if study.user_attrs.get("format_version", 0) > FORMAT_VERSION:
            raise InputError(f"{path}: its format is newer; install a newer Kestrel")
        stored = study.user_attrs.get("terms", self._terms)
        if study.user_attrs.get("format_version") == 1 and stored["preset"]:
            stored["preset"] = _native.preset_of_format_1(stored["algo"], stored["preset"])
        for key in stored | self._terms:
            if stored.get(key) != self._terms.get(key):
                was = json.dumps(stored[key]) if key in stored else "not set"
                raise InputError(
                    f"in the study {path}, {key} is {was}; repeat that, or choose another --out"
                )
        study.set_user_attr("format_version", FORMAT_VERSION)
        study.set_user_attr("terms", self._terms)

        if self._has_only_failures():
            study.set_user_attr("first_counted", len(study.trials))
        for cut in study.get_trials(states=[TrialState.RUNNING]):
            storage.set_trial_user_attr(cut._trial_id, "interrupted", True)
            study.tell(cut.number, state=TrialState.FAIL)
            study.enqueue_trial(cut.params)
        # A study that continues must not draw its first trials again.
        study.sampler = optuna.samplers.TPESampler(seed=len(study.trials), constant_liar=True)
        study.pruner = optuna.pruners.MedianPruner(n_warmup_steps=self._steps // 3)

    def _ended(self) -> list[FrozenTrial]:
        counted = self._study.trials[self._study.user_attrs.get("first_counted", 0) :]
        ended = (trial for trial in counted if trial.state.is_finished())
        return [trial for trial in ended if "interrupted" not in trial.user_attrs]

    def _has_only_failures(self) -> bool:
        return {trial.state for trial in self._ended()} == {TrialState.FAIL}

    def _suggest(self, trial: optuna.Trial) -> dict[str, Any]:
        settings = {}
        for key, own in self._space.items():
            if isinstance(own, list):
                # Optuna stores no lists.
                names = [json.dumps(x) if isinstance(x, list | dict) else x for x in own]
                settings[key] = own[names.index(trial.suggest_categorical(key, names))]
            elif isinstance(own["low"], int):
                settings[key] = trial.suggest_int(key, **own)
            else:
                short = float(f"{trial.suggest_float(key, **own):.3g}")
                settings[key] = min(max(short, own["low"]), own["high"])
        trial.set_user_attr("settings", settings)
        return settings

    def _score(self, scores: list[float]) -> float:
        return scores[-1] if self._objective == "final" else fmean(scores)

    def run(self, total: int, pool: Pool) -> None:
        """Continues until `total` trials have ended."""
        ended = len(self._ended())
        each = f"{len(self._seeds)} seeds of {self._steps:,} steps each"
        subject = self._base.env or "its log, by minus the held-out loss"
        _note(f"{self._base.algo} on {subject}: {ended} of {total} trials done, {each}")
        while pool.running or ended < total:
            while pool.has_room and ended + pool.running < total:
                trial = self._study.ask()
                recipe = self._base.with_settings(self._suggest(trial))
                pool.start(trial, Job(recipe, self._seeds, self._steps, SEARCHED_EPISODES))
            trial, report = pool.next()
            if outcome := self._receive(trial, report, pool):
                ended += 1
                settings = shown(trial.user_attrs["settings"])
                _note(f"[{ended}/{total}] trial {trial.number} ({settings}): {outcome}")
                if ended >= MAX_FIRST_FAILURES and self._has_only_failures():
                    return

    def _warn_once(self, texts: Iterable[str], whose: str) -> None:
        """Each warning once, with the first to give it."""
        for text in texts:
            if text not in self._warned:
                self._warned.add(text)
                _note(f"warning: {whose}: {text}")

    def _receive(self, trial: optuna.Trial, report: Report, pool: Pool) -> str | None:
        """What has become of the trial, if it has ended."""
        self._warn_once(report.warnings, f"trial {trial.number}")
        if report.is_last and report.failure is None and not report.has_updated:
            trial.set_user_attr("failure", NO_UPDATE)
            self._study.tell(trial, state=TrialState.PRUNED)
            return f"left out: {NO_UPDATE}"
        if report.failure is not None:
            trial.set_user_attr("failure", report.failure)
            # The sampler learns nothing from a failed trial, but should keep away from divergence.
            state = TrialState.PRUNED if report.has_diverged else TrialState.FAIL
            self._study.tell(trial, state=state)
            return f"failed: {report.failure}"
        score, steps = self._score(report.scores), self._steps * len(report.scores) // STAGES
        if steps > self._steps * (len(report.scores) - 1) // STAGES:
            trial.report(score, steps)
        if report.is_last:
            trial.set_user_attr("scores", report.scores)
            self._study.tell(trial, score)
            return f"{score:.4g}, best {self._study.best_value:.4g}"
        is_pruned = self._prunes and trial.should_prune()
        pool.answer(trial, not is_pruned)
        if not is_pruned:
            return None
        self._study.tell(trial, state=TrialState.PRUNED)
        return f"pruned at {score:.4g} after {steps:,} steps"

    def winner(self) -> tuple[int, float, dict[str, Any]]:
        """Its number, its score and its settings. Of those that tie, it has learned the fastest."""
        complete = self._study.get_trials(states=[TrialState.COMPLETE])
        if not complete:
            causes = [trial.user_attrs.get("failure") for trial in self._ended()]
            if set(causes) == {NO_UPDATE}:
                raise InputError(
                    f"no trial has made an update in its {self._steps:,} steps; raise --steps, or "
                    "search settings that begin to learn sooner"
                )
            cause = causes[-1]
            raise WorkerError(f"no trial has finished; the last one failed with: {cause}")
        best = max(complete, key=lambda trial: (trial.value, fmean(trial.user_attrs["scores"])))
        return best.number, best.values[0], best.user_attrs["settings"]

    def check(
        self, recipes: list[Recipe], seeds: list[int], pool: Pool
    ) -> list[list[float | None]]:
        """The score of each recipe on each seed, or None where it fails. The study keeps them."""
        known = dict(self._study.user_attrs.get("checks", {}))
        jobs = {
            f"{recipe.json()} {seed}": Job(recipe, [seed], self._steps, FRESH_EPISODES)
            for recipe in recipes
            for seed in seeds
        }
        waiting = [key for key in jobs if key not in known]
        if waiting:
            _note(f"checking the winner against the untuned settings, on {len(seeds)} fresh seeds")
        while waiting or pool.running:
            while waiting and pool.has_room:
                key = waiting.pop(0)
                pool.start(key, jobs[key])
            key, report = pool.next()
            self._warn_once(report.warnings, f"seed {jobs[key].seeds[0]}")
            if not report.is_last:
                pool.answer(key, True)
            elif report.failure is not None:
                _note(f"seed {jobs[key].seeds[0]} failed: {report.failure}")
            else:
                if not report.has_updated:
                    _note(f"warning: seed {jobs[key].seeds[0]}: {NO_UPDATE}")
                known[key] = self._score(report.scores)
                self._study.set_user_attr("checks", known)
        return [[known.get(f"{recipe.json()} {seed}") for seed in seeds] for recipe in recipes]
