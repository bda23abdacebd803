"""Our classifier and its supervised baseline, on a draw."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pet import Classifier
from pet.arrays import Floats, softmax
from pet.config.params import Params
from pet.config.task import Task
from pet.data.dataset import Dataset, Role, Source, load_dataset
from pet.example import Example
from pet.members.base import Context
from pet.members.runner import Fit, Runner
from pet.members.supervised import Supervised
from pet.runtime.observer import Observer
from pet.steps import distill
from pet.steps.pipeline import run_members
from pet.steps.prepare import prepare
from pet.steps.schedule import plan
from pet.steps.workspace import Workspace

from .cases import Case, Draw, Row
from .scoring import Answers, Predictor


def texts(rows: list[Row]) -> list[Row]:
    return [{name: value for name, value in row.items() if name != "label"} for row in rows]


def dataset(case: Case, rows: Draw, test: bool = False) -> Dataset:
    task = Task.load(Path(case.task)) if case.task else Task()
    given: dict[Role, list[Row]] = {"labeled": rows.gold, "unlabeled": texts(rows.pool)}
    given["test"] = rows.test if test else []

    def source(role: Role) -> Source:
        return role, lambda layout: enumerate(given[role])

    sources = {role: source(role) for role in given if given[role]}
    return load_dataset(
        task.model_copy(update={"labels": rows.labels, "question": case.question or task.question}),
        Observer(),
        sources,
    )


def _by_line(logits: Floats, rows: list[Example], count: int) -> Floats:
    """Return probabilities in the order of the rows given. A repeated row gets no answer."""
    probabilities = np.zeros((count, logits.shape[1]))
    probabilities[[row.line for row in rows]] = softmax(logits)
    return probabilities


@contextmanager
def _members(case: Case, rows: Draw, params: Params) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch))
        run_members(dataset(case, rows), workspace, params, Observer())
        yield workspace


def classifier(case: Case, rows: Draw, params: Params) -> Predictor:
    with _members(case, rows, params) as workspace:
        distill.run(workspace, params, Observer())
        trained = Classifier.load(workspace.classifier)
    notes = {"student": trained.origin["base_model"]}
    return lambda test: Answers(trained.predict_proba(texts(test)), trained.threshold, notes)


def supervised(case: Case, rows: Draw, params: Params) -> Answers:
    split = params.split.model_copy(update={"monitor": "all"})
    params = params.model_copy(update={"split": split})
    prepared = prepare(dataset(case, rows, test=True), params, Observer())
    splits, model = prepared.splits, plan(prepared.splits, prepared.patterns, params).supervised
    context = Context(splits, params, precision=params.precision, model=model)
    runner = Runner(Supervised(context, params.seed), context)
    logits = runner.logits("monitor", Fit(runner, "supervised", params.seed, {}, {}))
    return Answers(_by_line(logits, splits.monitor, len(rows.test)))
