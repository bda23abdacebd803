"""Gather a finished run into one file, from which a tracker can be filled at any later time."""

from dataclasses import asdict

from pet.steps.workspace import Workspace
from pet.values.files import read_json, write_json
from pet.values.hashing import fingerprint_files
from pet.values.observer import Observer, Result, Training
from pet.values.params import Params


def _classifier_digest(workspace: Workspace) -> str:
    return fingerprint_files(workspace.classifier.glob("*.*"))


def report(workspace: Workspace, params: Params, observer: Observer) -> None:
    members = [member for generation in workspace.generations() for member in generation]
    trainings = [
        *workspace.trainings(workspace.pretrained),
        *workspace.trainings(workspace.tuning),
        *(asdict(member.training) for member in members if member.training),
        *workspace.trainings(workspace.supervised),
        *filter(None, [read_json(workspace.student)]),
        *workspace.trainings(workspace.students),
    ]
    result = {
        "params": params.model_dump(exclude={"ray"}),
        "metrics": read_json(workspace.metrics),
        "trainings": trainings,
        "classifier": _classifier_digest(workspace),
    }
    write_json(workspace.report, result)
    observer.finished(load_result(workspace))


def load_result(workspace: Workspace) -> Result:
    stored = read_json(workspace.report)
    trainings = [workspace.with_usage(Training(**each)) for each in stored["trainings"]]
    # A later run that stopped short of its report may have replaced the classifier.
    current = stored["classifier"] == _classifier_digest(workspace)
    folder = workspace.classifier if current else None
    return Result(stored["params"], stored["metrics"], trainings, folder)
