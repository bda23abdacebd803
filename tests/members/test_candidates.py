"""Tasks whose label words come from the rows. The rows are made up."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
import transformers
from support.runs import NO_STUDENT
from support.toy import PLAIN_PET, TOPICS, edit, read_rows, toy_rows, toy_settings, write_rows

import pet as library
from pet import Classifier, PetError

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

SMALL = {"distill.model": "same", "split.unlabeled": 30}
TRAINED = {"patterns": ["about"], "train.steps": 80, "train.layers": "all", "train.alpha": 1}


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


@pytest.mark.parametrize("kind", list(TASKS))
def test_members_learn_to_choose(fit, kind):
    rows = write_task(kind)
    metrics = fit(SMALL | TRAINED | PLAIN_PET | NO_STUDENT).result.metrics
    assert metrics["accuracy"] > 0.8 > 0.65 > metrics["baselines"]["majority"]["accuracy"]
    predicted = Classifier.load("out/classifier").predict(rows)
    right = [ours == row["label"] for ours, row in zip(predicted, rows, strict=True)]
    assert np.mean(right) == metrics["accuracy"]


@pytest.mark.parametrize("kind", ["columns", "listed"])
def test_the_student_scores_each_candidate(fit, kind):
    rows = write_task(kind)[:6]
    settings = {"supervised.enabled": True, "supervised.epochs": 1, "merge.fallback": False}
    assert len(fit(SMALL | settings).trained) == 6
    ours = Classifier.load("out/classifier").predict_proba(rows)
    stock = transformers.pipeline("text-classification", "out/classifier", function_to_apply="none")
    for shares, row in zip(ours, rows, strict=True):
        pairs = [{"text": row["text"], "text_pair": word} for word in row["options"]]
        powers = np.exp([answer["score"] for answer in stock(pairs)])
        assert shares[: len(powers)] == pytest.approx(powers / powers.sum(), abs=1e-4)


def test_listed_candidates_through_the_commands(fit, pet, tiny_model):
    write_task("listed")
    fit(SMALL | PLAIN_PET)
    Path("new.csv").write_text("text,options\nmy cat,fruit | animal|my tool|dog\na saw,axe|pear\n")
    zero_shot = ["--zero-shot", "tasks/toy.yaml", f"--set=model={tiny_model}"]
    for model in (["out/classifier"], zero_shot):
        first, second = map(json.loads, pet("predict", *model, "new.csv").out.splitlines())
        assert list(first["probabilities"]) == ["fruit", "animal", "my tool", "dog"]
        assert sum(second["probabilities"].values()) == pytest.approx(1)
        assert second["label"] in ("axe", "pear")
    pet("predict", "out/classifier", "new.csv", "-o", "labelled.csv")
    assert Path("labelled.csv").read_text().startswith("text,options,label,probability\n")
    assert "the same label for 100.0%" in pet("export", "out/classifier", "--data=new.csv").out
    found = pet("check", *zero_shot[1:], "--set=distill.model=same", "--json", "--measure").out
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
    classifier = library.fit(rows, patterns=patterns, candidates="options", settings=settings)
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
