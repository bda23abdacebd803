"""Tasks whose label words come from the rows, and files that need reshaping. Rows are made up."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from pet.stages.cli import app
from support.toy import (
    PLAIN_PET,
    ROOT,
    TOPICS,
    Recorder,
    edit,
    read_rows,
    toy_rows,
    toy_settings,
    write_rows,
)
from typer.testing import CliRunner

from pet import Classifier, PetError
from pet import fit as fit_rows
from pet.arrays import Logits
from pet.config.schema import Schema
from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.data.example import Example
from pet.data.reshaping import read_examples
from pet.data.splits import whole_groups
from pet.reporting.metrics import full_report, token_f1

FILES = "data:\n" + "".join(
    f"  {role}: data/toy/{name}.jsonl\n"
    for role, name in (("labeled", "labeled"), ("unlabeled", "pool"), ("test", "test"))
)
PATTERNS = 'patterns:\n  about: "{text} . about {mask}"\n  first: "{mask} : {text}"\n'
TASKS = {
    "columns": 'verbalizer: {one: "{a}", two: "{b}"}\n',
    "listed": "candidates: options\n",
    "match": 'labels: [no, yes]\nverbalizer: {yes: "{a}"}\n',
}
TRAINED = {"train.steps": 80, "train.layers": "all", "train.alpha": 1}


def write_task(kind):
    """The right candidate names the text's topic, in one token or two."""
    rng, rows = random.Random(0), []
    for number, row in enumerate(toy_rows(240)):
        right, *wrong = [row["label"], *(topic for topic in TOPICS if topic != row["label"])]
        if kind != "match":  # There, the number of masks alone would tell the model what to write.
            right, *wrong = ("my tool" if word == "tool" else word for word in [right, *wrong])
        options = [right, *rng.sample(wrong, 1 + (kind == "listed" and number % 2))]
        rng.shuffle(options)
        first = options[0] == right
        label = {"columns": "one" if first else "two", "match": "yes" if first else "no"}
        cells = {"a": options[0], "b": options[1], "options": options}
        rows.append({"text": row["text"], "label": label.get(kind, right)} | cells)
    gold = 140 if kind == "match" else 60  # Only the half that match can teach.
    for name, part in (("labeled", rows[:gold]), ("pool", rows[gold:180]), ("test", rows[180:])):
        write_rows(Path(f"data/toy/{name}.jsonl"), part)
    Path("tasks/toy.yaml").write_text(FILES + TASKS[kind] + PATTERNS)
    return rows[180:]


def pet(*arguments):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return done.stdout.splitlines()


@pytest.mark.parametrize("kind", list(TASKS))
def test_members_learn_to_choose(fit, kind):
    rows = write_task(kind)
    metrics = fit(TRAINED | PLAIN_PET | {"distill.model": "none"}).result.metrics
    assert metrics["accuracy"] > 0.8 > 0.65 > metrics["baselines"]["majority"]["accuracy"]
    predicted = Classifier.load("out/classifier").predict(rows)
    right = [ours == row["label"] for ours, row in zip(predicted, rows, strict=True)]
    assert np.mean(right) == metrics["accuracy"]


@pytest.mark.parametrize("kind", ["columns", "listed"])
def test_the_student_scores_each_candidate(fit, kind):
    rows = write_task(kind)[:6]
    assert len(fit({"supervised.enabled": True, "supervised.epochs": 1}).trained) == 6
    ours = Classifier.load("out/classifier").predict_proba(rows)
    stock = transformers.pipeline("text-classification", "out/classifier", function_to_apply="none")
    for shares, row in zip(ours, rows, strict=True):
        pairs = [{"text": row["text"], "text_pair": word} for word in row["options"]]
        powers = np.exp([answer["score"] for answer in stock(pairs)])
        assert shares[: len(powers)] == pytest.approx(powers / powers.sum(), abs=1e-4)


def test_listed_candidates_through_the_commands(fit, tiny_model):
    write_task("listed")
    fit(PLAIN_PET)
    Path("new.csv").write_text("text,options\nmy cat,fruit | animal|my tool|dog\na saw,axe|pear\n")
    zero_shot = ["--zero-shot", "tasks/toy.yaml", f"--set=model={tiny_model}"]
    for model in (["out/classifier"], zero_shot):
        first, second = map(json.loads, pet("predict", *model, "new.csv"))
        assert list(first["probabilities"]) == ["fruit", "animal", "my tool", "dog"]
        assert sum(second["probabilities"].values()) == pytest.approx(1)
        assert second["label"] in ("axe", "pear")
    pet("predict", "out/classifier", "new.csv", "-o", "labelled.csv")
    assert Path("labelled.csv").read_text().startswith("text,options,label,probability\n")
    assert "the same label for 100.0%" in pet("export", "out/classifier", "--data=new.csv")[1]
    [found] = pet("check", *zero_shot[1:], "--set=distill.model=same", "--json", "--measure")
    assert json.loads(found)["patterns"]["about"]["filled"]["1"].endswith(
        ("fruit", "animal", "tool")
    )


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("match", "", "", "iPET does not apply"),
        ("match", "[no, yes]", "[no, yes, maybe]", "either every label's word is a column"),
        ("columns", '"{b}"', "cat", "either every label's word is a column"),
        ("columns", '"{b}"', '["{b}", cat]', "its label's only word"),
        ("columns", '"{b}"', '"{label}"', "would give the answer away"),
        ("columns", '"{b}"', '"{c}"', "has no 'c'"),
        ("listed", "options", "a", r"has 1 candidate\(s\) under 'a'"),
        ("listed", "candidates:", "labels: [x, y]\ncandidates:", "take the place of labels"),
        ("listed", "candidates:", "  label_column: text2\ncandidates:", "no label column 'text2'"),
        (
            "listed",
            "candidates:",
            "metrics: [f1.1]\ncandidates:",
            "has only 'token_f1', 'accuracy'",
        ),
        (
            "listed",
            '"{mask} : {text}"',
            '{template: "{text}{mask}", decoding: free}',
            "fixed label",
        ),
    ],
)
def test_mistakes_are_named(fit, kind, old, new, message):
    write_task(kind)
    edit("tasks/toy.yaml", old, new)
    with pytest.raises(PetError, match=message):
        fit()


def test_listed_candidates_from_python_and_through_mlflow(toy, tiny_model):
    mlflow = pytest.importorskip("mlflow")
    from pet.stages.tracking.logged_model import log_classifier

    rows = write_task("listed")
    settings = toy_settings(tiny_model) | PLAIN_PET | {"distill.model": "none"}
    patterns = {"about": {"template": "{text} about {mask}", "decoding": "max_first"}}
    classifier = fit_rows(rows, patterns=patterns, candidates="options", settings=settings)
    classifier.save("saved")
    uri = f"sqlite:///{toy}/mlflow.db"
    run = mlflow.MlflowClient(uri).create_run("0").info.run_id
    served = mlflow.pyfunc.load_model(log_classifier(Path("saved"), run, uri)).predict(rows[:5])
    assert list(served.columns) == ["label", "probability"]
    assert served["label"].tolist() == classifier.predict(rows[:5])
    assert all(x in row["options"] for x, row in zip(served["label"], rows, strict=False))


def test_an_answer_that_is_no_candidate_names_its_row(fit):
    write_task("listed")
    path = Path("data/toy/labeled.jsonl")
    write_rows(path, [*read_rows(path), {"text": "a", "options": "cat|dog", "label": "axe"}])
    with pytest.raises(
        PetError, match="row 61, has the answer 'axe', but its candidates are 'cat'"
    ):
        fit()


STORY = "Ada met Bo Lin.\n@highlight\nAda left"
ANSWERS = [{"text": "Tea", "idx": 1, "label": 1}, {"text": "Ink", "idx": 2, "label": 0}]
PUBLISHED = {
    "copa": (
        {"premise": "I fell.", "choice1": "It was icy.", "choice2": "NASA called."}
        | {"question": "cause", "label": 1},
        {"first": "it was icy", "second": "NASA called", "event": "I fell", "link": "because"},
        ["it was icy", "NASA called"],
        ["choice2"],
    ),
    "wsc": (
        {"text": "The cup fell , and I broke it.", "label": True}
        | {"target": {"span2_index": 7, "span1_text": "The cup", "span2_text": "it"}},
        {"starred": "The cup fell , and I broke *it*.", "span2_text": "it"},
        ["The cup"],
        ["true"],
    ),
    "multirc": (
        {
            "passage": {
                "text": "Bo drank.",
                "questions": [{"question": "What?", "answers": ANSWERS}],
            }
        },
        {"passage": "Bo drank.", "question": "What?", "answer": "Tea"},
        [],
        ["true", "false"],
    ),
    "record": (
        {
            "passage": {
                "text": STORY,
                "entities": [{"start": a, "end": b} for a, b in ((0, 2), (8, 13), (27, 29))],
            },
            "qas": [{"query": "So @placeholder stayed.", "answers": [{"text": "Bo Lin"}]}],
        },
        {"story": "Ada met Bo Lin.\n- Ada left", "start": "So ", "end": " stayed."}
        | {"query": "So @placeholder stayed."},
        ["Ada", "Bo Lin"],
        ["2"],
    ),
    "tnews": ({"sentence": "今天比赛", "label": 103}, {"text": "今天比赛"}, [], ["体育"]),
}


@pytest.mark.parametrize("name", list(PUBLISHED))
def test_task_files_read_their_publishers_layout(name):
    record, fields, candidates, labels = PUBLISHED[name]
    source = ("rows", lambda layout: iter([(1, record)]))
    data = load_dataset(Task.load(ROOT / f"tasks/{name}.yaml"), Recorder(), {"labeled": source})
    assert (data.labeled[0].fields, data.labeled[0].candidates) == (fields, candidates)
    assert [row.label for row in data.labeled] == labels
    assert len({row.id for row in data.labeled}) == len(labels)


@pytest.mark.parametrize("path", sorted((ROOT / "tasks").iterdir()), ids=lambda path: path.stem)
def test_each_task_file_resolves_and_is_documented(path):
    task = Task.load(path)
    labels = task.labels or list(task.data.label_names.values()) or ["1", "2"]
    assert task.resolve(labels, "auto")
    assert path.stem == "demo" or f"`{path.stem}`" in (ROOT / "docs/datasets.md").read_text()


JSON = st.recursive(
    st.none() | st.integers(-1, 3) | st.sampled_from(["", "a b", "a|b", "x _ y"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "b", "start", "end"]), inner)
    ),
    max_leaves=8,
)
STEPS = st.sampled_from(
    [{}, {"spans": "b"}, {"star": "b"}, {"map": {"a b": "c"}}, {"after": "_"}, {"clause": True}]
)


@given(JSON, JSON, STEPS, st.sampled_from([None, "a", "a.b"]), st.booleans())
def test_any_record_gives_examples_or_a_message(a, b, steps, rows, listed):
    derive = {"made": {"from": ["a.a", "a"]} | steps}
    schema = Schema(fields=["made"], rows=rows, derive=derive, candidates=["made"], listed=listed)
    try:
        found = [row for _, row in read_examples({"a": a, "b": b}, schema, "x:1", "Row 1")]
    except PetError as error:
        found = str(error)
    if isinstance(found, str):
        assert found.startswith("Row 1 ")
    else:
        assert all(isinstance(row.fields["made"], str) and all(row.candidates) for row in found)


@given(st.lists(st.sampled_from("abcd"), max_size=12), st.integers(0, 12))
def test_a_sample_never_divides_a_group(names, limit):
    rows = [Example(str(number), {"q": name}) for number, name in enumerate(names)]
    kept = whole_groups(rows, limit, ["q"])
    taken = [row.fields["q"] for row in kept]
    assert len(kept) <= limit
    assert all(taken.count(name) == names.count(name) for name in taken)
    assert limit < len(rows) or len(kept) == len(rows)
    assert (
        whole_groups(kept, limit // 2, ["q"]) == kept[: len(whole_groups(kept, limit // 2, ["q"]))]
    )


def test_group_and_answer_metrics():
    table = Logits(list("wxyz"), ["1", "2"], np.array([[1.0, 0], [0, 1], [1, 0], [0, 0]]))
    rows = [Example("", {"q": q}, label) for q, label in zip("aabb", "1211", strict=True)]
    report = full_report(table, rows, ["q"])
    assert (report["accuracy"], report["exact_match"], report["f1"]["1"]) == (0.75, 0.5, 0.8)
    both, last = (["Bo", "Bo Lin"], "1"), (["Bo Lin"], "2")
    rows = [
        Example("", {}, at, "", ["Bo", "Bo Lin"], right) for right, at in (both, both, last, last)
    ]
    report = full_report(table, rows, [])
    assert (report["accuracy"], report["token_f1"]) == pytest.approx((0.5, (1 + 1 + 2 / 3) / 4))
    assert token_f1("The U.S.", "us") == 1
