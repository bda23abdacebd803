"""Task files, parameters and the split."""

import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.toy import ROOT, Recorder, edit, read_rows, toy_rows, write_rows

from pet.config.params import Params, Split
from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.data.example import Example
from pet.data.splits import split
from pet.errors import PetError
from pet.steps.prepare import prepare
from pet.steps.workspace import Workspace

LABELED, POOL, TEST = (Path(f"data/toy/{name}.jsonl") for name in ("labeled", "pool", "test"))


def run(changes=None):
    workspace, observer = Workspace(Path()), Recorder()
    params = Params.from_preset("quick", changes)
    prepare(load_dataset(Task.load(Path("tasks/toy.yaml")), observer), workspace, params, observer)
    return workspace, observer


def texts(workspace, role):
    return {row.fields["text"] for row in workspace.examples(role)}


def test_test_texts_are_left_out_of_training_and_reported(toy):
    first, second = read_rows(TEST)[:2]
    write_rows(LABELED, [*read_rows(LABELED), first])
    write_rows(POOL, [*read_rows(POOL), {"text": f" {second['text'].upper()}  "}])
    workspace, observer = run({"split.test": 1})
    assert (len(texts(workspace, "gold")), len(texts(workspace, "pool"))) == (30, 150)
    assert observer.said("2 row(s) whose text is also in the test file (the first is labeled:31)")


def test_a_count_is_drawn_evenly_and_the_rest_loses_its_labels(toy):
    edit("tasks/toy.yaml", "  unlabeled: data/toy/pool.jsonl\n  test: data/toy/test.jsonl\n", "")
    workspace, observer = run({"split.labeled": 10, "split.monitor": 4})
    assert sorted(Counter(row.label for row in workspace.examples("gold")).values()) == [3, 3, 4]
    assert [row.label for row in workspace.examples("pool")] == [None] * 10
    assert [row.label for row in workspace.examples("monitor")] == [None] * 4
    assert observer.said("The test set is 10 labelled rows that were not drawn")


def test_a_large_pool_is_sampled(toy):
    workspace, observer = run({"split.unlabeled": 20})
    assert len(workspace.examples("pool")) == 20
    assert observer.said("The pool is 20 of 150 texts")


ROWS = st.lists(st.integers(0, 40), max_size=30)


@given(ROWS, st.none() | ROWS, st.none() | ROWS, st.floats(0, 1), st.integers(0, 9))
def test_no_text_is_in_two_sets(labeled, unlabeled, test, share, seed):
    def rows(role, numbers):
        return numbers and [
            Example(f"{role}:{i}", {"text": f"Text {n}" if i % 2 else f"text  {n}"}, "ab"[n % 2])
            for i, n in enumerate(numbers)
        ]

    count = int(share * len(set(labeled) - set(test or [])))
    sizes = Split(labeled=count, unlabeled="all", test="all", monitor=0)
    sets = split(rows("l", labeled), rows("u", unlabeled), rows("t", test), ["a", "b"], sizes, seed)
    training = [row.identity for row in sets.gold + sets.pool]
    assert len(sets.gold) == count
    assert len(set(training)) == len(training)
    assert not set(training) & {row.identity for row in sets.test}
    assert all(row.label is None for row in sets.pool)


def test_labels_stay_the_strings_that_were_typed(toy):
    typed = ["Yes", "No", "1", "01", "1.50", "NA", "null", "true"]
    edit("tasks/toy.yaml", "[fruit, animal, tool]", f"[{', '.join(typed)}]\nverbalizer: {{01: No}}")
    edit("tasks/toy.yaml", "  test: data/toy/test.jsonl\n", "")
    LABELED.write_text('{"text": "a", "label": 1}\n{"text": "b", "label": 1.50}\n')
    workspace, _ = run()
    assert workspace.labels() == typed
    assert workspace.patterns()[0].words["01"] == ["No"]
    assert {row.label for row in workspace.examples("gold")} == {"1", "1.50"}


def test_a_pattern_can_have_words_of_its_own(toy):
    own = '{template: "{mask} : {text}", verbalizer: {tool: [saw]}}'
    edit("tasks/toy.yaml", '"{mask} : {text}"', own)
    edit("tasks/toy.yaml", "patterns:", "verbalizer: {tool: [axe, drill], fruit: pear}\npatterns:")
    first, last, _ = run()[0].patterns()
    assert first.words == {"fruit": ["pear"], "animal": ["animal"], "tool": ["saw"]}
    assert last.words["tool"] == ["axe", "drill"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{mask} : {text}", "{text}", "'first' has 0 blanks"),
        ("{mask} : {text}", "{mask} {mask} {text}", "'first' has 2 blanks"),
        ("{mask} : {text}", "{mask} {text", "stray '{'"),
        ("{mask} : {text}", "{mask}", "uses no column"),
        ("{mask} : {text}", "{mask} {label} {text}", "would give the answer away"),
        ('"{mask} : {text}"', "{mask} : {text} x", "is not valid YAML"),
        ("  first:", "  ../first:", "rename the pattern '../first'"),
        ("  first:", "  last:", "duplicate key"),
        ("patterns:", "verbaliser: {}\npatterns:", "verbaliser is not a known key"),
        ("patterns:", "verbalizer: {tools: saw}\npatterns:", "gives words for 'tools'"),
        ("animal, tool]", "animal]", "labeled.jsonl, row 3, has the label 'tool'"),
        ("animal, tool]", "animal, tool, tool]", "lists 'tool' twice"),
        ("labels:", "  label_names: {1: veg}\nlabels:", "gives 'veg', which labels does not list"),
        ("pool.jsonl", "gone.jsonl", "Cannot read data/toy/gone.jsonl"),
        ("labels:", "  label_column: topic\nlabels:", "has no label column 'topic'"),
    ],
)
def test_a_bad_task_names_its_cause(toy, old, new, message):
    edit("tasks/toy.yaml", old, new)
    with pytest.raises(PetError, match=re.escape(message)):
        run()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (toy_rows(1)[0] | {"label": "tool"}, "Rows 1 and 31 .* multi-label"),
        ({"text": "a cat saw", "label": ["animal", "tool"]}, "row 31, .* multi-label"),
    ],
)
def test_one_text_with_two_labels_is_refused(toy, row, message):
    write_rows(LABELED, [*read_rows(LABELED), row])
    with pytest.raises(PetError, match=message):
        run()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("train.alpha", 1.5, "train.alpha: 1.5 should be a number above 0 and up to 1"),
        ("distill.temperature", 0, "distill.temperature is 0, but should be greater than 0"),
        ("distill.temprature", 2, "distill.temprature is not a known key"),
        (
            "ipet.generations",
            6,
            "ipet.generations: 6 should be a whole number from 0 to 5, or auto",
        ),
        ("split.labeled", "some", "split.labeled: 'some' should be a whole number"),
        ("merge.reduction", "max", "should be 'mean', 'wmean' or"),
        ("repetitions", True, "repetitions is True"),
        ("model.name", "x", "model has no keys under it"),
    ],
)
def test_a_bad_parameter_names_its_cause(key, value, message):
    with pytest.raises(PetError, match=re.escape(message)):
        Params.from_preset("quick", {key: value})


def test_the_presets():
    quick, paper = Params.from_preset("quick"), Params.from_preset("paper")
    assert quick.merge.debias
    assert quick.train.alpha < 1
    assert [paper.merge.debias, paper.distill.gold, paper.ipet.cap_quotas] == [False] * 3
    assert paper.train.steps * paper.train.batch_size == 250 * 16
    assert quick.split.labeled == paper.split.labeled == "all"


def test_the_demo_needs_no_other_data(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    workspace, task = Workspace(tmp_path), Task.load(Path("tasks/demo.yaml"))
    prepare(load_dataset(task, Recorder()), workspace, Params.from_preset("quick"), Recorder())
    assert [len(workspace.examples(role)) for role in ("gold", "pool", "test")] == [20, 500, 150]
