"""Callbacks that send each row of metrics to Weights & Biases or MLflow."""

import importlib
import re
import time
import weakref
from typing import Any

from ._agent import Agent, Event
from ._errors import InputError


def _imported(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"{error}; run pip install {module}") from None


def _config(agent: Agent) -> dict[str, Any]:
    return {"algo": agent.algorithm, "env": agent._inner.about()[1], **agent.config}


class WandB:
    """A callback for Weights & Biases. The keywords are those of `wandb.init`.

    Without any, it joins a run that is active, as in a sweep. A run that it starts is finished once
    the callback is no longer used.
    """

    def __init__(self, **init: Any) -> None:
        self._wandb, self._init = _imported("wandb"), init
        self.run: Any = None

    def __call__(self, event: Event) -> None:
        if self.run is None:
            self.run = None if self._init else self._wandb.run
            if self.run is None:
                self.run = self._wandb.init(**{"reinit": "create_new", **self._init})
                # At exit, wandb finishes its runs by itself.
                weakref.finalize(self, self.run.finish).atexit = False
            self.run.config.setdefaults(_config(event.agent))
        if event.kind == "metrics":
            self.run.log(event.metrics, step=event.steps, commit=True)


class MLflow:
    """A callback for MLflow, which makes the `experiment` if that is new.

    Without arguments, it joins a run that is active. A run that it starts is finished once the
    callback is no longer used.
    """

    def __init__(
        self,
        experiment: str | None = None,
        run_name: str | None = None,
        tracking_uri: str | None = None,
    ) -> None:
        self._mlflow = _imported("mlflow")
        self._client = self._mlflow.MlflowClient(tracking_uri)
        self._experiment, self._run_name = experiment or "kestrel", run_name
        active = None if experiment or run_name or tracking_uri else self._mlflow.active_run()
        self.run_id: str | None = active and active.info.run_id
        self._has_settings = False

    def __call__(self, event: Event) -> None:
        client, entities = self._client, self._mlflow.entities
        if self.run_id is None:
            known = client.get_experiment_by_name(self._experiment)
            id_ = known.experiment_id if known else client.create_experiment(self._experiment)
            self.run_id = client.create_run(id_, run_name=self._run_name).info.run_id
            weakref.finalize(self, client.set_terminated, self.run_id)
        if not self._has_settings:
            # MLflow refuses to change a parameter.
            taken, config = client.get_run(self.run_id).data.params, _config(event.agent)
            new = [entities.Param(key, str(config[key])[:500]) for key in config.keys() - taken]
            client.log_batch(self.run_id, params=new)
            self._has_settings = True
        if event.kind == "metrics":
            now = int(1000 * time.time())
            metrics = [
                entities.Metric(re.sub(r"[^\w./ -]", "_", name), value, now, event.steps)
                for name, value in event.metrics.items()
            ]
            client.log_batch(self.run_id, metrics)
