"""check, predict, export, init and use, called in this process."""

import csv
import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from support.toy import LABELED, TEST, edit, read_rows, write_rows
from transformers import AutoTokenizer

from pet import Classifier
from pet.arrays import softmax
from pet.config.params import Params
from pet.config.task import Task

SHEET = "My tickets;;\nNr;Anfrage;Team\n" + "".join(
    f"{i};this is my text number {i};{['card_not_working', 'No', '01', ''][i % 4]}\n"
    for i in range(24)
)


def test_check_shows_patterns_words_and_faults(pet, tiny_model):
    rows = read_rows(LABELED)
    write_rows(
        LABELED, [*rows, rows[0], read_rows(TEST)[0], {"text": "cat " * 200, "label": "animal"}]
    )
    edit("tasks/toy.yaml", "patterns:", "verbalizer: {tool: [very big]}\npatterns:")
    arguments = ["check", "tasks/toy.yaml", f"--set=model={tiny_model}", "--set=distill.model=same"]
    arguments.append(f"--set=embedding.model={tiny_model}")
    found = json.loads(pet(*arguments, "--json").out)
    assert found["labels"] == {"fruit": 12, "animal": 11, "tool": 10}
    assert found["rows"] == {"labeled": 33, "unlabeled": 150, "test": 60}
    assert (found["duplicates"], found["test_overlap"], found["conflicts"]) == (1, 1, [])
    assert found["patterns"]["first"]["truncated"] == 1 / 181
    printed = pet(*arguments, "--measure").out
    assert "very·big" in printed
    assert all(f" . about {word} ." in printed for word in ("fruit", "animal", "very big"))
    assert "Accuracy with no training, on 32 labelled rows" in printed
    assert "this run takes very roughly" in printed


def test_check_lists_conflicts_and_refuses_them(pet):
    rows = read_rows(LABELED)
    write_rows(LABELED, [*rows, rows[0] | {"label": "tool"}, rows[1] | {"label": "tool"}])
    printed = pet("check", "tasks/toy.yaml", status=2)
    assert "row 1 is 'fruit', row 31 is 'tool'" in printed.out
    assert "row 2 is 'animal', row 32 is 'tool'" in printed.out
    assert printed.err.count("Error:") == 1


def test_predict_keeps_rows_and_order_across_chunks(pet, fit, monkeypatch):
    fit({"ipet.generations": 0})
    monkeypatch.setattr("pet.stages.commands.predict._ROWS_AT_ONCE", 7)
    texts = [row["text"] for row in read_rows(TEST)]
    expected = Classifier.load("out/classifier").predict_proba(texts)
    lines = [json.loads(line) for line in pet("predict", "out/classifier", TEST).out.splitlines()]
    assert np.allclose(
        [list(line["probabilities"].values()) for line in lines], expected, atol=1e-5
    )
    pet("predict", "out/classifier", TEST, "-o", "labelled.csv")
    with open("labelled.csv") as file:
        rows = list(csv.DictReader(file))
    assert [row["text"] for row in rows] == texts
    assert [row["predicted_label"] for row in rows] == [line["label"] for line in lines]
    with open("labelled.csv") as piped:
        monkeypatch.setattr(sys, "stdin", piped)
        assert [
            json.loads(line) for line in pet("predict", "out/classifier").out.splitlines()
        ] == lines
    assert "is an input" in pet("predict", "out/classifier", TEST, "-o", TEST, status=2).err


def test_zero_shot_gives_a_text_the_same_answer_in_any_file(pet, tiny_model):
    def predict(rows):
        write_rows(Path("new.jsonl"), rows)
        printed = pet(
            "predict",
            "--zero-shot",
            "tasks/toy.yaml",
            "new.jsonl",
            f"--set=model={tiny_model}",
            "--set=precision=fp32",
        )
        return [
            list(json.loads(line)["probabilities"].values()) for line in printed.out.splitlines()
        ]

    rows = [read_rows(LABELED)[0], *read_rows(TEST)]
    assert np.allclose(predict(rows[:2]), predict(rows)[:2], atol=1e-5, rtol=0)
    assert not Path(".pet-cache/weights").exists()


def test_export_runs_under_onnxruntime_with_the_saved_tokenizer(pet, fit):
    fit({"ipet.generations": 0, "distill.steps": 40})
    assert "the same label for 100.0%" in pet("export", "out/classifier", "--data", TEST).out
    texts = ["a cat", "the old red plum is here " * 40, "saw"]
    with pytest.warns(UserWarning, match="Shortened 1 text"):
        expected = Classifier.load("out/classifier", "fp32").predict_proba(texts)
    feed = AutoTokenizer.from_pretrained("onnx")(
        texts, padding=True, truncation=True, return_tensors="np"
    )
    for name, tolerance in (("model.onnx", 1e-5), ("model.int8.onnx", 0.05)):
        [logits] = onnxruntime.InferenceSession(f"onnx/{name}").run(None, dict(feed))
        assert np.allclose(softmax(logits), expected, atol=tolerance)
        assert sys.prefix.encode() not in Path("onnx", name).read_bytes()
    assert "holds other files" in pet("export", "out/classifier", "-o", "data", status=2).err


def test_init_writes_a_task_that_reads_back_as_meant(pet):
    Path("2024 export.csv").write_text(SHEET)
    pet("init", "new", "--data", "2024 export.csv")
    task = Task.load(Path("new/tasks/2024_export.yaml"))
    assert (task.data.label_column, task.data.text_columns) == ("Team", ["Anfrage"])
    assert task.verbalizer == {"01": ["01"], "card_not_working": ["card not working"], "No": ["No"]}
    assert (Path("new") / task.data.labeled).read_text() == SHEET
    assert Params.load(Path("new/params.yaml")) == Params.from_preset(
        "quick", {"task": "2024_export"}
    )
    assert Path("new/data/2024_export.dvc").exists()
    assert "already holds" in pet("init", "new", "--data", "2024 export.csv", status=2).err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "1,some words in here\n2,other words in here\n1,yet more words here\n2,a b c\n",
            "no header",
        ),
        ("text,a,b\none,x,1\ntwo,y,2\nthree,x,1\n", "it could be 'a', 'b'"),
        ("text,label\none,x\ntwo,x\n", "needs from 2"),
    ],
)
def test_init_refuses_what_is_unclear_and_writes_nothing(pet, content, message):
    Path("a.csv").write_text(content)
    assert message in pet("init", "new", "--data", "a.csv", status=2).err
    assert not Path("new").exists()


def test_use_switches_preset_and_brings_in_a_task(pet, toy, monkeypatch):
    Path("a.csv").write_text(SHEET)
    pet("init", "new", "--data", "a.csv")
    monkeypatch.chdir("new")
    pet("use", "a", "--set=split.labeled=6", "--set=seed=3")
    (toy / "other.yaml").write_text("labels: [01, No]  # mine\ndata:\n  labeled: ../a.csv\n")
    pet("use", "../other.yaml", "--preset=paper")
    kept = {"task": "other", "split.labeled": 6, "seed": 3}
    assert Params.load(Path("params.yaml")) == Params.from_preset("paper", kept)
    assert "# Each pattern gets this many members" in Path("params.yaml").read_text()
    expected = "labels: [01, No]  # mine\ndata:\n  labeled: data/other/a.csv\n"
    assert Path("tasks/other.yaml").read_text() == expected
    assert Path("data/other.dvc").exists()
    Path("data/other/a.csv").unlink()
    assert "data/other/a.csv, which is missing" in pet("use", "other", status=2).err
