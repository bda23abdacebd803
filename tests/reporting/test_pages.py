"""The report's page and its charts."""

import json
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.toy import edit, read_rows, write_rows

from pet.reporting import charts
from pet.reporting.plots import plots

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
