"""Gather a finished run into one file, from which a tracker can be filled at any later time."""

from dataclasses import asdict

from pet.steps.workspace import Workspace
from pet.values.files import read_json, write_json
from pet.values.observer import Observer, Result, Training
from pet.values.params import Params


def report(workspace: Workspace, params: Params, observer: Observer) -> None:
    members = [member for generation in workspace.generations() for member in generation]
    trainings = [member.training for member in members if member.training]
    trainings.append(Training(**read_json(workspace.student)))
    result = Result(params.model_dump(), read_json(workspace.metrics), trainings)
    write_json(workspace.report, asdict(result))
    observer.finished(load_result(workspace))


def load_result(workspace: Workspace) -> Result:
    stored = read_json(workspace.report)
    trainings = [workspace.with_usage(Training(**each)) for each in stored["trainings"]]
    return Result(stored["params"], stored["metrics"], trainings)
