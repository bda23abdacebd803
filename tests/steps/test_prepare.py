"""What `prepare` makes of a task file and its data, and what it refuses."""

import re
from collections import Counter
from pathlib import Path

import pytest
from support.toy import ROOT, Recorder, edit, read_rows, toy_rows, write_rows

from pet.config.params import Params
from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.errors import PetError
from pet.steps import prepare
from pet.steps.workspace import Workspace

LABELED, POOL, TEST = (Path(f"data/toy/{name}.jsonl") for name in ("labeled", "pool", "test"))


def run(changes=None):
    workspace, observer = Workspace(Path()), Recorder()
    params = Params.from_preset("quick", changes)
    prepare.run(
        load_dataset(Task.load(Path("tasks/toy.yaml")), observer), workspace, params, observer
    )
    return workspace, observer


def texts(workspace, role):
    return {row.fields["text"] for row in workspace.examples(role)}


def test_test_texts_are_left_out_of_training_and_reported(toy):
    first, second = read_rows(TEST)[:2]
    write_rows(LABELED, [*read_rows(LABELED), first])
    write_rows(POOL, [*read_rows(POOL), {"text": f" {second['text'].upper()}  "}])
    workspace, observer = run({"split.test": 1})
    assert (len(texts(workspace, "labeled")), len(texts(workspace, "pool"))) == (30, 150)
    assert observer.said("2 row(s) whose text is also in the test file (the first is labeled:31)")


def test_a_count_is_drawn_evenly_and_the_rest_loses_its_labels(toy):
    edit("tasks/toy.yaml", "  unlabeled: data/toy/pool.jsonl\n  test: data/toy/test.jsonl\n", "")
    workspace, observer = run({"split.labeled": 10, "split.monitor": 4})
    assert sorted(Counter(row.label for row in workspace.examples("labeled")).values()) == [3, 3, 4]
    assert [row.label for row in workspace.examples("pool")] == [None] * 10
    assert [row.label for row in workspace.examples("monitor")] == [None] * 4
    assert observer.said("The test set is 10 labelled rows that were not drawn")


def test_a_large_pool_is_sampled(toy):
    workspace, observer = run({"split.unlabeled": 20})
    assert len(workspace.examples("pool")) == 20
    assert observer.said("The pool is 20 of 150 texts")


def test_labels_stay_the_strings_that_were_typed(toy):
    typed = ["Yes", "No", "1", "01", "1.50", "NA", "null", "true"]
    edit("tasks/toy.yaml", "[fruit, animal, tool]", f"[{', '.join(typed)}]\nverbalizer: {{01: No}}")
    edit("tasks/toy.yaml", "  test: data/toy/test.jsonl\n", "")
    LABELED.write_text('{"text": "a", "label": 1}\n{"text": "b", "label": 1.50}\n')
    workspace, _ = run()
    assert workspace.splits().space.labels == typed
    assert workspace.patterns()[0].words["01"] == ["No"]
    assert {row.label for row in workspace.examples("labeled")} == {"1", "1.50"}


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


def test_the_demo_needs_no_other_data(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    workspace, task = Workspace(tmp_path), Task.load(Path("tasks/demo.yaml"))
    prepare.run(load_dataset(task, Recorder()), workspace, Params.from_preset("quick"), Recorder())
    assert [len(workspace.examples(role)) for role in ("labeled", "pool", "test")] == [20, 500, 150]
