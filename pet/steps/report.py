"""Gather a finished run into one file, from which a tracker can be filled at any later time."""

import platform
from dataclasses import asdict, replace
from typing import Any

from pet.config.params import Params
from pet.data.splits import Splits
from pet.ensemble.outputs import MemberOutput
from pet.reporting.advice import PROJECT, Places
from pet.reporting.figures import figures
from pet.reporting.pages import report_page
from pet.reporting.plots import plots
from pet.reporting.pool_labels import pool_rows, write_pool_labels
from pet.runtime.code import library_versions
from pet.runtime.files import atomic_write, read_json, write_json
from pet.runtime.hashing import fingerprint_files
from pet.runtime.observer import Observer, Result
from pet.steps.workspace import Workspace

_NEW_TEXTS_SHOWN = 2


def _classifier_digest(workspace: Workspace) -> str:
    return fingerprint_files(workspace.classifier.glob("*.*"))


def _added(
    workspace: Workspace, splits: Splits, generations: int
) -> dict[str, dict[str, dict[str, Any]]]:
    """Return, by generation and label, how many pool texts were learnt, and a few new ones."""
    pool = {row.id: row for row in splits.pool}
    found: dict[str, dict[str, dict[str, Any]]] = {}
    before: dict[str, dict[str, None]] = {}
    for number in range(1, generations):
        now: dict[str, dict[str, None]] = {label: {} for label in splits.space.labels}
        for entry in workspace.pseudo_labels(number):
            now[entry["label"]][entry["id"]] = None
        found[str(number)] = {}
        for label, ids in now.items():
            new = [name for name in ids if name not in before.get(label, {})][:_NEW_TEXTS_SHOWN]
            found[str(number)][label] = {"texts": len(ids), "new": [pool[x].excerpt for x in new]}
        before = now
    return found


def _provenance(
    workspace: Workspace, members: list[MemberOutput], trainings: list[dict[str, Any]]
) -> dict[str, Any]:
    models = {name: revision for member in members for name, revision in member.models.items()}
    settings = [each["settings"] for each in trainings]
    models |= {each["model"]: each["revision"] for each in settings if "revision" in each}
    return {
        "data": workspace.piece("sources"),
        "models": models,
        "libraries": library_versions() | {"python": platform.python_version()},
    }


def run(workspace: Workspace, params: Params, observer: Observer, places: Places = PROJECT) -> None:
    """Write the pool's labels, the report, its plots and its page, whose commands name `places`."""
    splits, generations = workspace.splits("labeled", "pool"), workspace.generations()
    rows = pool_rows(splits, workspace.piece("columns"), *workspace.teacher_logits())
    write_pool_labels(workspace.pool_labels, rows, splits, workspace.root, observer)
    members = [member for generation in generations for member in generation]
    trainings = [
        *workspace.trainings(workspace.pretrained),
        *workspace.trainings(workspace.choice),
        *(asdict(member.training) for member in members if member.training),
        *workspace.trainings(workspace.supervised),
        *workspace.trainings(workspace.students),
    ]
    stored = {
        "params": params.model_dump(exclude={"ray"}),
        "metrics": read_json(workspace.metrics),
        "provenance": _provenance(workspace, members, trainings),
        "trainings": trainings,
        "answers": read_json(workspace.answers),
        "added": _added(workspace, splits, len(generations)),
        "classifier": _classifier_digest(workspace),
    }
    write_json(workspace.report, stored)
    result = load_result(workspace)
    drawn = figures(result)
    with atomic_write(workspace.plots) as folder:
        for name, plotted in plots(result).items():
            write_json(folder / f"{name}.json", plotted)
        for name, svg in drawn.items():
            (folder / f"{name}.svg").write_text(svg, encoding="utf-8")
    with atomic_write(workspace.page) as draft:
        draft.write_text(report_page(result, drawn, places), encoding="utf-8")
    observer.finished(load_result(workspace))  # It now lists the page and the plots too.


def load_result(workspace: Workspace) -> Result:
    """Return the run that the report describes."""
    stored = read_json(workspace.report)
    result = Result.of(stored)
    # A later run that stopped short of its report may have replaced the classifier.
    current = stored["classifier"] == _classifier_digest(workspace)
    files = [workspace.page, workspace.report, *sorted(workspace.plots.glob("*.svg"))]
    return replace(
        result,
        trainings=[workspace.with_usage(record) for record in result.trainings],
        classifier=workspace.classifier if current else None,
        artifacts={x.relative_to(workspace.outputs).as_posix(): x for x in files if x.is_file()},
    )
