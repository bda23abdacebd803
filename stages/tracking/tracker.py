"""MLflow: a parent run for each result, with a child for each model that it trained."""

import json
import os
import shutil
import socket
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil

from pet.config.params import flatten
from pet.runtime.files import read_json, write_json
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Metrics, Result, Training

from .description import description
from .experiment import open_experiment
from .logged_model import log_classifier
from .naming import run_name
from .origin import without_folders
from .scores import detailed_scores, generation_curves, main_scores, own_scores, training_seconds
from .store import open_client, short_timeout, store_lock, tracking_uri
from .views import latest_results, save_views

_PARENT, _MODEL, _FINGERPRINT = "mlflow.parentRunId", "pet.model", "pet.fingerprint"
_LOGGED = "pet.logged"
"""A training's run is `live` until a result has `adopted` it, or else it was `replayed`."""


def _provenance_tags(provenance: dict[str, dict[str, str]]) -> dict[str, str]:
    tags = {}
    for part, digests in provenance.items():
        named: dict[str, str] = {}
        for index, (source, digest) in enumerate(digests.items()):
            name = without_folders(source)
            named[f"{name}.{index}" if name in named else name] = digest
        tags[f"pet.{part}"] = json.dumps(named, ensure_ascii=False)[:8000]
    return tags


def _steps(record: Training, since: int) -> dict[int, Metrics]:
    """Return the training's rows after the first `since`, by the number of their step."""
    return dict(enumerate(record.history[since:], since + 1))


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

    def _start(self, name: str, key: str, began: float, tags: Mapping[str, str]) -> str:
        own = {_FINGERPRINT: key, "pet.process": f"{socket.gethostname()}:{os.getpid()}"}
        run = self._client.create_run(self.experiment, int(began * 1000), {**own, **tags}, name)
        return str(run.info.run_id)

    def _log(
        self,
        run: str,
        rows: Mapping[int, Metrics],
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        """Log metrics by step, with parameters and tags. Each call costs several transactions."""
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        self._client.log_batch(
            run,
            [Metric(k, v, now, step) for step, row in rows.items() for k, v in row.items()],
            [Param(key, str(value)) for key, value in (params or {}).items()],
            [RunTag(key, value) for key, value in (tags or {}).items()],
        )

    @short_timeout()
    def start_training(self, record: Training) -> str:
        """Start the run of one model's training, and return its id."""
        # A training on Ray is reported only when it has ended.
        began = time.time() - record.usage.get("seconds", 0)
        return self._start(record.name, record.fingerprint, began, {_LOGGED: "live"})

    @short_timeout()
    def log_history(self, run: str, record: Training, since: int) -> None:
        """Log the steps after the first `since` and any use of memory; at first, the settings."""
        rows = _steps(record, since) | {0: record.usage}
        self._log(run, rows, None if since else record.settings)

    @short_timeout()
    def end_training(self, run: str, record: Training, since: int, status: str) -> None:
        """Log what remains, and close the run."""
        self.log_history(run, record, since)
        self._client.set_terminated(run, status)

    @short_timeout()
    def _log_children(self, parent: str, result: Result) -> None:
        """Adopt the runs that were logged live, and replay the other trainings from their history.

        Those came from the cache, or their run belongs to another result.
        """
        live = defaultdict(list)
        for run in self._search(f"tags.`{_LOGGED}` = 'live' and attributes.status = 'FINISHED'"):
            live[run.data.tags[_FINGERPRINT], run.info.run_name].append(run.info.run_id)
        for record in result.trainings:
            scores = own_scores(result, record)
            if runs := live[record.fingerprint, record.name]:
                self._log(runs.pop(0), {0: scores}, tags={_PARENT: parent, _LOGGED: "adopted"})
                continue
            ended, tags = time.time(), {_PARENT: parent, _LOGGED: "replayed"}
            began = ended - record.usage.get("seconds", 0)
            child = self._start(record.name, record.fingerprint, began, tags)
            self._log(child, _steps(record, 0) | {0: record.usage | scores}, record.settings)
            self._client.set_terminated(child, end_time=int(ended * 1000))

    def log_result(
        self, result: Result, origin: dict[str, str], began: float | None = None
    ) -> str | None:
        """Log the result's run, unless it is there already, and return its model's URI.

        `origin` holds the git tags. If the time at which the run `began` is not known, its
        duration is that of its trainings.
        """
        metrics = result.metrics
        key = fingerprint(result.params, metrics, [x.fingerprint for x in result.trainings])
        same = f"tags.`{_FINGERPRINT}` = '{key}' and attributes.status = 'FINISHED'"
        if logged := self._search(same, 1):
            return logged[0].data.tags.get(_MODEL)  # type: ignore[no-any-return]
        settings = {name: str(value) for name, value in flatten(result.params).items()}
        with short_timeout():
            earlier = latest_results(self._client, self.experiment)
        tags = origin | _provenance_tags(result.provenance)
        name = run_name(settings, metrics["rows"]["labeled"], [x.data.params for x in earlier])
        if earlier and earlier[0].data.tags.get("pet.data") != tags.get("pet.data"):
            name = f"new data, {name}"
        tags["mlflow.note.content"] = description(metrics)
        parent = self._start(name, key, began or time.time() - training_seconds(result), tags)
        # MLflow copies the run's metrics to the model with a request for each, so most come later.
        self._log(parent, {0: main_scores(result)}, settings)
        folder = result.classifier
        model = log_classifier(folder, parent, tracking_uri()) if folder else None
        curves = generation_curves(result)
        rows = {0: detailed_scores(result) | curves.pop(0, {})} | curves
        self._log(parent, rows, tags={_MODEL: model} if model else None)
        self._log_children(parent, result)
        self._log_artifacts(parent, result)
        self._client.set_terminated(parent)
        save_views(self._client, self.experiment, [self._client.get_run(parent), *earlier])
        return model

    def _log_artifacts(self, run: str, result: Result) -> None:
        """Upload the files that the report stage wrote, in one call."""
        with tempfile.TemporaryDirectory() as folder:
            for name, path in result.artifacts.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, Path(folder, name))
            if (report := Path(folder, "report.json")).exists():  # Test data stays with the user.
                stored = read_json(report)
                stored["answers"].pop("examples", None)
                write_json(report, stored)
            self._client.log_artifacts(run, folder)
