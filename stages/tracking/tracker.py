"""MLflow: a parent run for each result, with a child for each network that it trained."""

import json
import os
import re
import socket
import time
from typing import Any

import psutil

from pet.config.params import Params, flatten
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Result, Training

from .artifacts import log_views
from .experiment import open_experiment
from .logged_model import log_classifier
from .origin import without_folders
from .store import open_client, short_timeout, store_lock, tracking_uri

_PARENT, _MODEL = "mlflow.parentRunId", "pet.model"


def _metric_names(prefix: str, values: dict[str, float | None]) -> dict[str, float]:
    """Name metrics without the punctuation that MLflow refuses, numbering names that collide."""
    named: dict[str, float] = {}
    for index, (name, value) in enumerate(values.items()):
        key = prefix + "/" + re.sub(r"[^\w -]", "_", name)[:200]
        if value is not None:
            named[f"{key}.{index}" if key in named else key] = value
    return named


def _run_name(params: dict[str, Any], previous: dict[str, str]) -> str:
    """Name a run by the settings that differ from the defaults.

    Those that changed since the `previous` run come first, since MLflow shows only 20 letters.
    """
    default = flatten(Params.from_preset("quick", {"task": params["task"]}).model_dump())
    values = flatten(params)
    latest = [key for key, value in values.items() if previous.get(key, str(value)) != str(value)]
    keys = [key for key, value in values.items() if default.get(key) != value]
    if len(keys) > 3:
        keys = list(dict.fromkeys([*(x for x in latest if x in keys or len(latest) < 3), *keys]))
    more = [f"+{len(keys) - 3} more"] if len(keys) > 3 else []
    ends = {key: key.rpartition(".")[2] for key in values}
    names = {key: end if [*ends.values()].count(end) == 1 else key for key, end in ends.items()}
    name = " ".join([*(f"{names[key]}={without_folders(values[key])}" for key in keys[:3]), *more])
    return f"{name or 'defaults'} ({params['task']})"


def _tags(origin: dict[str, str], provenance: dict[str, dict[str, str]]) -> list[Any]:
    from mlflow.entities import RunTag

    tags = dict(origin)
    for part, digests in provenance.items():
        named: dict[str, str] = {}
        for index, (source, digest) in enumerate(digests.items()):
            name = without_folders(source)
            named[f"{name}.{index}" if name in named else name] = digest
        tags[f"pet.{part}"] = json.dumps(named, ensure_ascii=False)[:8000]
    return [RunTag(key, value) for key, value in tags.items()]


def _final_metrics(result: Result) -> dict[str, float]:
    """Return the numbers of a result, and the most memory that any of its trainings used."""
    metrics = result.metrics
    final = {name: value for name, value in metrics.items() if isinstance(value, float)}
    for part in ("recall", "f1", "macro_f1_by_language", "students", "teacher", "alpha"):
        final |= _metric_names(part, flatten(metrics.get(part, {})))
    for part in ("baselines", "comparison"):
        for name, scores in metrics.get(part, {}).items():
            final |= _metric_names(name, flatten(scores))
    for name in ("peak_ram_mib", "gpu_allocated_mib", "gpu_reserved_mib"):
        if used := [record.usage[name] for record in result.trainings if name in record.usage]:
            final[name] = max(used)
    return final


def _is_alive(pid: int, since: float) -> bool:
    """Return whether the process that started a run lives, and not a later one with its id."""
    try:
        process = psutil.Process(pid)
        return bool(process.status() != psutil.STATUS_ZOMBIE and process.create_time() < since + 5)
    except psutil.NoSuchProcess:
        return False


class Tracker:
    """Records a task's trainings and results in its MLflow experiment."""

    @short_timeout()
    def __init__(self, task: str) -> None:
        with store_lock():
            self._client = open_client()
            self.experiment = open_experiment(self._client, task)
        self._close_abandoned()

    @short_timeout()
    def _search(self, condition: str, most: int = 1000) -> list[Any]:
        """Return the experiment's runs that meet the condition, with the latest first."""
        return list(self._client.search_runs([self.experiment], condition, max_results=most))

    def _close_abandoned(self) -> None:
        """Mark as killed the runs that a dead process on this machine left running."""
        for run in self._search("attributes.status = 'RUNNING'"):
            host, _, pid = run.data.tags.get("pet.process", "").rpartition(":")
            if host == socket.gethostname() and not _is_alive(int(pid), run.info.start_time / 1e3):
                self._client.set_terminated(run.info.run_id, "KILLED")

    def _start(self, name: str, key: str, params: dict[str, Any]) -> str:
        from mlflow.entities import Param

        tags = {"pet.fingerprint": key, "pet.process": f"{socket.gethostname()}:{os.getpid()}"}
        run = str(self._client.create_run(self.experiment, tags=tags, run_name=name).info.run_id)
        self._client.log_batch(run, params=[Param(k, str(v)) for k, v in params.items()])
        return run

    def _log(self, run: str, rows: dict[int, dict[str, float]]) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        metrics = [Metric(k, v, now, step) for step, row in rows.items() for k, v in row.items()]
        self._client.log_batch(run, metrics=metrics)

    def _finished(self, key: str) -> list[Any]:
        return self._search(f"tags.`pet.fingerprint` = '{key}' and attributes.status = 'FINISHED'")

    @short_timeout()
    def start_training(self, record: Training) -> str:
        """Start the run of one network's training, and return its id."""
        return self._start(record.name, record.fingerprint, record.settings)

    @short_timeout()
    def log_history(self, run: str, record: Training, since: int) -> None:
        """Log the training's steps after the first `since`."""
        self._log(run, dict(enumerate(record.history[since:], since + 1)))

    @short_timeout()
    def end_training(self, run: str, record: Training, since: int, status: str) -> None:
        """Log the remaining steps and the use of memory, and close the run."""
        self.log_history(run, record, since)
        self._log(run, {0: record.usage})
        self._client.set_terminated(run, status)

    def log_result(self, result: Result, origin: dict[str, str]) -> str | None:
        """Complete the parent run, unless it is there already, and return its model's URI.

        Children that streamed while they trained are adopted. Those that came from a cache, or
        belong to another parent, are replayed from their history. `origin` holds the git tags.
        """
        trainings, metrics = result.trainings, result.metrics
        key = fingerprint(result.params, metrics, [record.fingerprint for record in trainings])
        if logged := self._finished(key):
            return logged[0].data.tags.get(_MODEL)  # type: ignore[no-any-return]
        params = flatten(result.params)
        alpha = metrics["alpha"]["chosen"] if "alpha" in metrics else params["train.alpha"]
        params |= {"alpha": alpha, "temperature": params["distill.temperature"]}
        earlier = self._search("params.task != '' and attributes.status = 'FINISHED'", 1)
        name = _run_name(result.params, earlier[0].data.params if earlier else {})
        parent = self._start(name, key, params)
        self._client.log_batch(parent, tags=_tags(origin, result.provenance))
        for record in trainings:
            orphans = [
                run for run in self._finished(record.fingerprint) if _PARENT not in run.data.tags
            ]
            child = orphans[0].info.run_id if orphans else self.start_training(record)
            self._client.set_tag(child, _PARENT, parent)
            if not orphans:
                self.end_training(child, record, 0, "FINISHED")

        self._log(parent, {0: _final_metrics(result)})
        curves = {
            int(number): {"generation_accuracy": entry["accuracy"]}
            | _metric_names("member_accuracy", entry["members"])
            for number, entry in metrics["generations"].items()
            if "accuracy" in entry
        }
        self._log(parent, curves)
        log_views(self._client, parent, result)
        model = None
        if result.classifier:
            model = log_classifier(result.classifier, parent, tracking_uri())
            self._client.set_tag(parent, _MODEL, model)
        self._client.set_terminated(parent)
        return model
