"""Comparing two runs, and the runs of a sweep."""

import json
from pathlib import Path

import pytest
from support.toy import PATTERNS_ALONE, PLAIN_PET, ROOT, read_rows, write_rows

from pet.reporting.comparing import learning_curve, summary
from pet.runtime.observer import Result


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


def test_a_sweep_is_summarised_over_its_seeds():
    def run(labeled, seed, accuracy):
        metrics = {"accuracy": accuracy, "macro_f1": None, "rows": {"labeled": labeled}}
        return {"split.labeled": labeled, "seed": seed}, Result({}, metrics, [])

    runs = [run(10, 0, 0.5), run(50, 0, 0.9), run(10, 1, 0.6), run(10, 2, 0.7)]
    assert summary(runs)[1:] == [
        ["10", "3", "60.0 ± 10.0", "not measured"],
        ["50", "1", "90.0", "not measured"],
    ]
    assert learning_curve(runs).count("<circle") == 2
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
