"""Intervals, tests, plots and pages."""

import json
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.toy import edit, read_rows, write_rows

from pet.reporting import charts
from pet.reporting.comparing import learning_curve, summary
from pet.reporting.intervals import accuracy_interval, gain, mcnemar
from pet.reporting.plots import plots
from pet.reporting.tables import verdict
from pet.runtime.observer import Result

HOSTILE = '</script><img src=x onerror="alert(1)">[red]体育\x1b'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.texts.append(text)


@given(st.integers(0, 300), st.integers(0, 300), st.integers(1, 50))
def test_mcnemar_is_the_binomial_test_on_the_rows_that_differ(won, lost, same):
    before = np.array([False] * won + [True] * lost + [True] * same)
    after = np.array([True] * won + [False] * lost + [True] * same)
    expected = stats.binomtest(won, won + lost).pvalue if won + lost else 1
    assert mcnemar(before, after) == pytest.approx(expected)


def test_intervals_keep_their_width_when_every_row_agrees():
    right = np.ones(20, bool)
    assert accuracy_interval(right) == pytest.approx((0.839, 1), abs=1e-3)
    assert gain(right, right)["gain_high"] > 0.05


def test_on_many_rows_intervals_are_those_of_resampling_them():
    rng = np.random.default_rng(1)
    before = rng.random(400) < 0.7
    after = before ^ (rng.random(400) < 0.1)
    options = {"method": "percentile", "rng": rng}
    alone = stats.bootstrap([before * 1.0], np.mean, **options).confidence_interval
    assert accuracy_interval(before) == pytest.approx(alone, abs=0.004)
    both = stats.bootstrap([after * 1.0 - before], np.mean, **options).confidence_interval
    found = gain(before, after)
    assert (found["gain_low"], found["gain_high"]) == pytest.approx(both, abs=0.004)


@pytest.mark.parametrize(
    ("low", "high", "told"),
    [(0.01, 0.2, "beats"), (-0.2, -0.01, "trails"), (-0.1, 0.3, "cannot be told from")],
)
def test_the_verdict_is_against_the_better_baseline(low, high, told):
    better = {"accuracy": 0.8, "gain": (low + high) / 2, "gain_low": low, "gain_high": high}
    compared = {"zero_shot": {"accuracy": 0.5}, "supervised": better}
    assert f"{told} the supervised" in verdict({"comparison": compared, "rows": {"monitor": 9}})


@given(
    st.lists(st.text(), min_size=1, max_size=4, unique=True), st.lists(st.floats(0, 1), min_size=1)
)
def test_charts_are_well_formed_whatever_the_labels(labels, values):
    for drawn in (
        charts.lines(labels[0], "x", dict.fromkeys(labels, tuple(enumerate(values)))),
        charts.bars("t", dict.fromkeys(labels, values[0])),
        charts.matrix("t", labels, {(labels[0], labels[-1]): 3}),
    ):
        tags = {each.tag.rpartition("}")[2] for each in ElementTree.fromstring(drawn).iter()}
        assert tags <= {"svg", "rect", "text", "line", "polyline", "circle", "title"}


def test_the_report_shows_the_run_and_keeps_users_text_as_text(fit):
    names = json.dumps({"fruit": "fruit", "animal": "animal", "tool": HOSTILE})
    edit(
        "tasks/toy.yaml",
        "labels: [fruit, animal, tool]",
        f"  label_names: {names}\nverbalizer: {json.dumps({HOSTILE: 'tool'})}",
    )
    test = Path("data/toy/test.jsonl")
    write_rows(test, [row | {"text": row["text"] + " <b>"} for row in read_rows(test)])
    result = fit(
        {"zero_shot.enabled": True, "supervised.enabled": True, "supervised.steps": 2}
    ).result
    page, compared = Page("out/report.html"), result.metrics["comparison"]
    assert not page.tags & {"script", "img", "b", "link", "iframe", "a"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert HOSTILE.replace("\x1b", r"\x1b") in page.texts
    assert list(compared) == [
        "zero_shot",
        "supervised",
        "generation_0",
        "generation_1",
        "classifier",
    ]
    for name, entry in compared.items():
        assert entry["low"] <= entry["accuracy"] <= entry["high"]
        rise = compared["classifier"]["accuracy"] - entry["accuracy"]
        assert entry.get("gain", 0) == pytest.approx(rise), name
    rows, mistakes = result.answers["rows"], result.answers["mistakes"]
    assert np.mean([row["label"] == row["predicted"] for row in rows]) == result.metrics["accuracy"]
    assert all(x["label"] != x["predicted"] and x["text"] in page.texts for x in mistakes)
    sureness = [each["confidence"] for each in mistakes]
    assert sureness == sorted(sureness, reverse=True) != []
    assert 30 <= sum(entry["texts"] for entry in result.added["1"].values()) <= 90
    assert list(result.provenance["models"]) == [result.params["model"]]
    assert len(result.provenance["data"]) == 3
    assert all(plot.svg and "<" not in json.dumps(plot.rows) for plot in plots(result))


def test_compare_names_what_differs_and_pairs_the_rows(fit, pet):
    first = fit(out="a").result
    write_rows(test := Path("data/toy/test.jsonl"), read_rows(test)[::-1][:50])
    second = fit({"train.steps": 60, "distill.steps": 60}, out="b").result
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
    Path("params.yaml").write_text((Path(__file__).parents[2] / "params.yaml").read_text())
    assert message in pet("sweep", *arguments, status=2).err
