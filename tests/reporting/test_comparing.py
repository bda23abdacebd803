"""Comparing two runs, and the runs of a sweep."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

import pytest
from support.runs import NO_PATTERNS
from support.toy import PATTERNS_ALONE, PLAIN_PET, ROOT, edit, read_rows, write_rows

from pet import Classifier
from pet.example import Example
from pet.reporting.comparing import learning_curve, summary
from pet.runtime.observer import Result
from pet.steps.evaluate import answer_anew


def test_compare_names_what_differs_and_pairs_the_rows(fit, pet):
    first = fit(PATTERNS_ALONE | PLAIN_PET, out="a").result
    write_rows(test := Path("data/toy/test.jsonl"), read_rows(test)[::-1][:50])
    second = fit(
        PATTERNS_ALONE | PLAIN_PET | {"train.steps": 60, "distill.steps": 60}, out="b"
    ).result
    found = json.loads(pet("compare", "a", "b", "--json").out)
    assert found["params"] == {"train.steps": [4, 60], "distill.steps": [4, 60]}
    assert list(found["provenance"]) == ["data.data/toy/test.jsonl"]
    assert found["accuracy"] == [first.metrics["accuracy"], second.metrics["accuracy"]]
    paired = found["paired"]
    assert paired["rows"] == 50
    assert paired["gain"] == (paired["only_second"] - paired["only_first"]) / 50 > 0.2
    assert "B is better" in pet("compare", "a", "b").out
    assert "may be chance" in pet("compare", "a", "a").out
    assert "There is no run 'c'" in pet("compare", "a", "c", status=2).err
    assert "holds no report.json" in pet("compare", "a", "data", status=2).err


def test_runs_with_no_common_test_row_are_both_scored_on_the_newer_rows(fit, pet, tiny_model):
    test, task = Path("data/toy/test.jsonl"), Path("tasks/toy.yaml").read_text()
    edit("tasks/toy.yaml", f"  test: {test}\n", "")
    fit(NO_PATTERNS | PLAIN_PET, out="a")
    assert "no paired test" in pet("compare", "a", "a").out
    Path("tasks/toy.yaml").write_text(task)
    rows = read_rows(test)
    write_rows(test, rows + read_rows("data/toy/labeled.jsonl")[:5])  # A has learnt these five.
    student = shutil.copytree(tiny_model, "another")
    fit(NO_PATTERNS | PLAIN_PET | {"distill.model": student}, out="b")
    found = json.loads(pet("compare", "a", "b", "--json").out)
    assert found["student"] == [tiny_model, "another"]
    assert (found["paired"]["rows"], found["paired"]["test_rows_of"]) == (len(rows), "B")
    for name, accuracy in zip("ab", found["paired"]["accuracy"], strict=True):
        answers = Classifier.load(f"{name}/classifier").predict(rows)
        assert accuracy == fmean(x == row["label"] for x, row in zip(answers, rows, strict=True))
    assert "scored on those of A" in pet("compare", "b", "a").out
    shutil.rmtree("a/classifier")
    assert "A cannot answer B's test texts" in pet("compare", "a", "b").err


def test_a_classifier_answers_test_rows_that_list_more_candidates_than_it_knew(fit):
    edit("tasks/toy.yaml", "labels: [fruit, animal, tool]", "candidates: options")
    for path in Path("data/toy").iterdir():
        rows = read_rows(path)
        write_rows(path, [x | {"options": [x.get("label", "tool"), "old"]} for x in rows])
    fit(PLAIN_PET | {"patterns": ["first"], "distill.model": "same"})
    row = Example("test:1", {"text": "my cat"}, "1", "", ["animal", "a", "my", "old"], ["animal"])
    [found] = answer_anew(Path("out/classifier"), [asdict(row)], [])
    assert [found["predicted"]] == Classifier.load("out/classifier").predict(
        [row.fields | {"options": row.candidates}]
    )


def test_a_sweep_is_summarised_over_its_seeds():
    def run(labeled, seed, accuracy):
        metrics = {"accuracy": accuracy, "macro_f1": None, "rows": {"labeled": labeled}}
        return {"split.labeled": labeled, "seed": seed}, Result({}, metrics, [])

    runs = [run(10, 0, 0.5), run(50, 0, 0.9), run(10, 1, 0.6), run(10, 2, 0.7)]
    assert summary(runs)[1:] == [
        ["10", "3", "60.0 ± 10.0", "not measured"],
        ["50", "1", "90.0", "not measured"],
    ]
    assert learning_curve(runs).count("Labelled texts") == 1
    assert learning_curve(runs[2:]) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set=distill.temperature=2,-1"], "temperature is -1"),
        (["--set=distil.temperature=1,2"], "distil is not a known key"),
        (["--set=seed=1,2", "--seeds=2"], "given twice"),
        (["--set=seed="], "Give values to try"),
        (["--set=repetitions=1,2", "--seeds=1000000000"], "the limit is 1000"),
        (["--seeds=2"], "start from a git commit"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(pet, arguments, message):
    Path("params.yaml").write_text((ROOT / "params.yaml").read_text())
    assert message in pet("sweep", *arguments, status=2).err
