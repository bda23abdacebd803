"""Write metrics.json. No other stage reads a test label."""

from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from pet.classifier import Classifier
from pet.config.params import MAX_GENERATIONS, Params
from pet.data.dataset import places
from pet.data.splits import ROLES
from pet.ensemble.calibration import threshold_for
from pet.ensemble.combiner import Combiner, labels_per_text
from pet.ensemble.teacher import Teacher, examples_of
from pet.errors import PetError, listing
from pet.example import Example
from pet.reporting.answers import answers_of
from pet.reporting.evaluation import Evaluator, comparison, ensemble_metrics
from pet.reporting.metrics import Predictions
from pet.runtime.files import read_json, write_json
from pet.runtime.observer import Observer
from pet.steps.estimate import estimated
from pet.steps.workspace import Workspace


def _on_test(classifier: Classifier, evaluator: Evaluator, observer: Observer) -> Predictions:
    logits, shortened = classifier.model.score(evaluator.test, len(classifier.labels))
    if shortened:
        observer.note(f"Shortened {shortened} test text(s) to fit max_length.")
    return evaluator.predictions(logits, classifier.threshold)


def _students(first: Predictions, evaluator: Evaluator, workspace: Workspace) -> dict[str, Any]:
    """Return the spread over students that differ only in their seed, if there are several."""
    accuracies = {"0": float(first.correct.mean())}
    for number in map(str, range(1, len(workspace.trainings(workspace.students)))):
        predictions = _on_test(Classifier.load(workspace.students / number), evaluator, Observer())
        accuracies[number] = float(predictions.correct.mean())
    if len(values := accuracies.values()) == 1:
        return {}
    return {"students": {"mean": fmean(values), "sd": stdev(values), "accuracy": accuracies}}


def _baselines(
    evaluator: Evaluator, workspace: Workspace, params: Params
) -> tuple[dict[str, Any], dict[str, tuple[int, Predictions]]]:
    """Return their scores; and of those that ran, the number of examples and the predictions."""
    found, models, splits = {"majority": evaluator.majority()}, {}, evaluator.splits
    if outputs := workspace.members(workspace.zero_shot):
        blind = evaluator.without_labels(len(outputs[0].logits["pool"]))
        combiner = Combiner.fit(outputs, blind.splits, params.merge)
        found["zero_shot"] = blind.ensemble(combiner, outputs, params.merge)
        models["zero_shot"] = 0, blind.merged(combiner, outputs)
    if workspace.trainings(workspace.supervised):
        logits = load_file(workspace.supervised / "monitor.safetensors")["logits"]
        count = labels_per_text(splits.targets)
        threshold = 0 if splits.space.exclusive else threshold_for(logits, count)
        predictions = evaluator.predictions(logits, threshold)
        found["supervised"] = evaluator.summary(predictions)
        models["supervised"] = len(splits.labeled), predictions
    return found, models


def run(workspace: Workspace, params: Params, observer: Observer) -> None:
    """Score the classifier, each generation and the baselines."""
    splits, generations = workspace.splits(*ROLES), workspace.generations()
    evaluator = Evaluator(splits, workspace.examples("test"), **workspace.piece("scoring"))
    teacher = Teacher(**read_json(workspace.combiners))
    classifier, answers = Classifier.load(workspace.classifier), {}
    metrics: dict[str, Any] = {"accuracy": None, "macro_f1": None}
    if evaluator.test:
        predictions = _on_test(classifier, evaluator, observer)
        answers = answers_of(predictions) | {"examples": list(map(asdict, evaluator.test))}
        metrics = evaluator.classifier(predictions) | _students(predictions, evaluator, workspace)
        metrics["baselines"], models = _baselines(evaluator, workspace, params)
        if splits.monitor:
            for number, outputs in enumerate(generations):
                merged = evaluator.merged(teacher.combiners[number], outputs)
                models[f"generation_{number}"] = examples_of(outputs), merged
            seen = len(splits.labeled) + len(splits.unlabeled)
            for record in workspace.trainings(workspace.students)[:1]:
                seen = record["settings"]["examples"]
            models["classifier"] = seen, predictions.take(range(len(splits.monitor)))
            metrics["comparison"] = comparison(models)
            metrics["monitor_accuracy"] = metrics["comparison"]["classifier"]["accuracy"]
    metrics |= read_json(workspace.students / "classifier.json")
    on_pool = load_file(workspace.students / "pool.safetensors")["logits"]
    shipped = splits.space.decide(splits.space.probabilities(on_pool), classifier.threshold)
    sizes = list(map(examples_of, generations[1:]))
    found, left_out = estimated(workspace.head_inputs(), splits, params, sizes, shipped)
    metrics |= found
    answers["labeled"] = [row.key for row in splits.labeled]
    if left_out and not evaluator.test:
        answers["left_out"] = answers_of(left_out)
    untrained = {x.group: x.zero_shot_accuracy for x in generations[0] if x.reports_zero_shot}
    if splits.labeled:
        metrics["untrained_accuracy"] = untrained
    if "trials" in (alpha := read_json(workspace.choice / "alpha.json")):
        metrics["alpha"] = alpha
    if len(generations) <= MAX_GENERATIONS and (
        why := workspace.self_training(len(generations)).stopped
    ):
        metrics["ipet_stopped"] = why
    sets = {"labeled": splits.labeled, "unlabeled": splits.unlabeled, "test": evaluator.test}
    metrics["rows"] = {
        name: len(rows) for name, rows in (sets | {"monitor": splits.monitor}).items()
    }
    write_json(workspace.answers, answers)
    write_json(
        workspace.metrics, metrics | ensemble_metrics(teacher, generations, evaluator, params.merge)
    )


def answer_anew(
    folder: Path, examples: list[dict[str, Any]], learnt: list[str]
) -> list[dict[str, Any]]:
    """Return a classifier's answers to another run's test rows, unless it `learnt` their keys."""
    classifier, skipped = Classifier.load(folder), set(learnt)
    rows = [row for entry in examples if (row := Example(**entry)).key not in skipped]
    if not rows:
        raise PetError("It was trained on all of them.")
    if missing := set(classifier.schema.fields) - set(rows[0].fields):
        raise PetError(f"It reads other columns: {listing(sorted(missing))}.")
    space = classifier.space
    if (rows[0].labels is None, not rows[0].answers) != (space.exclusive, space.has_classes):
        raise PetError("It is for another kind of task.")
    probabilities = space.probabilities(classifier.score(rows)[0])
    # A label that the classifier does not know gets a column, so that its rows count as mistakes.
    unknown = sorted({label for row in rows for label in row.own_labels} - set(space.labels))
    labels = [*space.labels, *unknown] if space.has_classes else places(space.width(rows))
    space = replace(space, labels=labels)
    probabilities = np.pad(probabilities, [(0, 0), (0, len(space.labels) - probabilities.shape[1])])
    return list(answers_of(Predictions(space, rows, probabilities, classifier.threshold))["rows"])
