"""Seeded tiny runs give the losses, weights and probabilities that recorded.json holds.

After a change that is meant to move them, renew the file with `pytest --record`.
"""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from support.toy import TOPICS, Recorder, toy_rows, write_rows

from pet import Classifier
from pet.api import fit_task
from pet.config.params import Params
from pet.config.task import Task

RECORDED = Path(__file__).with_name("recorded.json")
FILES = {"labeled": "labeled.jsonl", "unlabeled": "pool.jsonl", "test": "test.jsonl"}
PATTERNS = {"about": "{text} . about {mask}", "first": "{mask} : {text}"}
SMALL = {
    "precision": "fp32",
    "ipet.generations": 2,
    "ipet.growth": 2,
    **{f"{section}.steps": 3 for section in ("train", "distill", "supervised")},
    **{f"{section}.epochs": 0 for section in ("train", "distill", "supervised")},
    **{f"{section}.learning_rate": 1e-3 for section in ("train", "distill", "supervised")},
}


def several_labels(row):
    return row | {"label": [row["label"], *["old"] * ("old" in row["text"])]}


def listed_candidates(row):
    options = sorted(TOPICS, key=lambda topic: (topic[len(row["text"]) % 4], topic))
    wrong = next(topic for topic in options if topic != row["label"])
    return row | {"options": [x for x in options if x != wrong or len(row["text"]) % 3]}


CASES = {
    "quick": ("quick", {}, dict),
    "paper": ("paper", {"patterns": PATTERNS, "verbalizer": {"tool": "my tool"}}, dict),
    "multi-label": ("quick", {"verbalizer": {"old": "old"}}, several_labels),
    "candidates": ("quick", {"patterns": PATTERNS, "candidates": "options"}, listed_candidates),
}


def run(case, model):
    preset, task, reshape = CASES[case]
    rows = list(map(reshape, toy_rows(93)))
    for name, part in zip(FILES.values(), (rows[:12], rows[12:81], rows[81:]), strict=True):
        write_rows(Path(name), part)
    models = {"embedding.model": model} if preset == "quick" else {"repetitions": 2}
    if case == "candidates":
        models["distill.model"] = "same"
    params = Params.from_preset(preset, SMALL | models | {"model": model})
    fit_task(Task.parse(task | {"data": FILES}, case), params, Path("out"), seen := Recorder())
    with open("out/pool_labels.csv") as file:
        pool = list(csv.DictReader(file))[:12]
    metrics, classifier = seen.result.metrics, Classifier.load("out/classifier", "fp32")
    return {
        **{
            f"loss of {each.name.replace(Path(model).name, 'tiny')}": [
                x["loss"] for x in each.history
            ]
            for each in seen.result.trainings
        },
        "teacher's generation": [metrics["teacher"]["generation"]],
        "teacher's weights": list(metrics["teacher"]["weights"].values()),
        "teacher's probabilities": [
            float(cell) for row in pool for name, cell in row.items() if "probability" in name
        ],
        # These are the logits, without an offset that no loss sees and that rounding moves.
        "classifier's log-probabilities": np.log(
            classifier.predict_proba(rows[81:]) + 1e-9
        ).ravel(),
        "threshold": [classifier.threshold],
        "accuracies": [entry["accuracy"] for entry in metrics["comparison"].values()],
        "scores": [metrics["macro_f1"] or metrics["token_f1"], metrics["calibration_error"]],
    }


@pytest.mark.parametrize("case", CASES)
def test_a_seeded_run_gives_its_recorded_results(case, toy, tiny_model, request, monkeypatch):
    # Rounding to fp16 or int8 would magnify the last digits, which differ between processors.
    monkeypatch.setattr("pet.models.student.Student.round_weights", lambda self: None)
    monkeypatch.setattr("pet.training.trial.measure_fast_path", lambda *arguments: None)
    found = run(case, tiny_model)
    if request.config.getoption("--record"):
        rounded = {name: np.round(values, 5).tolist() for name, values in found.items()}
        every = (json.loads(RECORDED.read_text()) if RECORDED.exists() else {}) | {case: rounded}
        RECORDED.write_text(
            json.dumps(every).replace('], "', '],\n  "').replace("}, ", "},\n") + "\n"
        )
    recorded = json.loads(RECORDED.read_text())[case]
    assert list(found) == list(recorded)
    for name, values in found.items():
        assert list(values) == pytest.approx(recorded[name], rel=2e-3, abs=2e-3), name
