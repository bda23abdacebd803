"""Write the classifiers and the project that tests/test_released.py opens.

Run it once for a release, with the Python that has that release installed:

    python tests/released/record.py tests/released/0.4.0
"""

import json
import lzma
import os
import random
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import torch
import transformers

from pet import Classifier

TOPICS = {"fruit": ["apple", "pear"], "animal": ["cat", "dog"], "tool": ["saw", "axe"]}
FILLER = ["the", "a", "my", "old", "new", "big", "red", "was"]
SETTINGS = {
    "model": "tiny",
    "max_length": 24,
    "precision": "fp32",
    "embedding.model": "tiny",
    "train.steps": 4,
    "train.learning_rate": 0.03,
    "ipet.generations": 1,
    "ipet.growth": 2,
    "distill.steps": 4,
    "distill.learning_rate": 0.03,
    "supervised.steps": 2,
    "supervised.epochs": 0,
}
ENSEMBLE = {"distill.model": "none", "repetitions": 2}
TWO_PATTERNS = {"first": "{mask} : {text}", "last": "{text} . about {mask} ."}

DERIVED = {
    "data": {"derive": {"body": {"from": "text", "replace": {"old": "new"}}}},
    "patterns": {"first": "{mask} : {body}"},
}
PAIRS = {"patterns": {"a": "{title} {mask} {sep} {text}", "b": "{title} {sep} {mask} {text}"}}
CANDIDATES = {"candidates": "options", "patterns": TWO_PATTERNS}
LANGUAGES = {
    "data": {"language_column": "language"},
    "languages": {"de": {"fruit": "obst", "animal": "tier", "tool": "werkzeug"}},
    "patterns": TWO_PATTERNS,
}
MULTI_LABEL = {"data": {"label_column": "tags"}, "patterns": TWO_PATTERNS}
CLASSIFIERS = {
    "format1-student": (PAIRS, {"distill.model": "same"}),
    "format2-derived": (DERIVED, {"distill.model": "same", "distill.layers": 1}),
    "format2-candidates": (CANDIDATES, {"distill.model": "same"}),
    "format2-candidates-ensemble": (CANDIDATES, {"distill.model": "none"}),
    "format2-ensemble": (LANGUAGES, ENSEMBLE),
    "format3-student": (MULTI_LABEL, {}),
    "format3-ensemble": (MULTI_LABEL, ENSEMBLE),
}


def write_model(folder):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ":", ".", "about", *TOPICS, *FILLER]
    words += ["obst", "tier", "werkzeug", *(word for each in TOPICS.values() for word in each)]
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=8,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=32,
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    transformers.BertTokenizer(vocab={w: i for i, w in enumerate(words)}).save_pretrained(folder)


def make_rows(count):
    rng, rows = random.Random(0), {}
    while len(rows) < count:
        label = list(TOPICS)[len(rows) % 3]
        tags = list(dict.fromkeys([label, rng.choice([label, *TOPICS])]))
        text = " ".join([*rng.choices(FILLER, k=2), *(rng.choice(TOPICS[tag]) for tag in tags)])
        rows[text] = {
            "title": rng.choice(FILLER),
            "text": text,
            "language": ["en", "de"][len(rows) % 2],
            "options": rng.sample(list(TOPICS), 3),
            "label": label,
            "tags": tags,
        }
    return list(rows.values())


def write_rows(path, rows, *columns):
    lines = [json.dumps({key: row[key] for key in columns or row}) + "\n" for row in rows]
    Path(path).write_text("".join(lines))


def call(program, *arguments, settings=None, folder="."):
    options = [f"--set={key}={value}" for key, value in (settings or {}).items()]
    command = [Path(sys.executable).with_name(program), *arguments, *options]
    subprocess.run(command, cwd=folder, check=True)


def record_classifiers(out, rows):
    inputs = ("title", "text", "language", "options")
    write_rows("labeled.jsonl", rows[:12])
    write_rows("pool.jsonl", rows[12:48], *inputs)
    asked = [{key: row[key] for key in inputs} for row in rows[48:52]]
    asked[-1]["language"] = "fr"
    answers = {}
    for name, (task, settings) in CLASSIFIERS.items():
        data = {"labeled": "labeled.jsonl", "unlabeled": "pool.jsonl"} | task.get("data", {})
        Path("toy.yaml").write_text(json.dumps(task | {"data": data}))
        call("pet", "fit", "toy.yaml", "--out", name, settings=SETTINGS | settings)
        shutil.copytree(f"{name}/classifier", out / name)
        classifier = Classifier.load(out / name)
        answers[name] = {
            "labels": classifier.labels,
            "predictions": classifier.predict(asked),
            "probabilities": classifier.predict_proba(asked).round(6).tolist(),
        }
    (out / "answers.json").write_text(json.dumps({"rows": asked, "classifiers": answers}) + "\n")


def record_store(out, project):
    """Write the project's MLflow database as SQL, with `{project}` in place of its folder."""
    dump = "\n".join(sqlite3.connect(Path(project, "mlflow.db")).iterdump())
    dump = dump.replace(str(Path(project).resolve()), "{project}")
    dump = dump.replace(f"'{socket.gethostname()}:", "'host:")
    dump = re.sub(r"(?<='mlflow.source.name',')[^']*", "pet", dump)
    (out / "mlflow.sql.xz").write_bytes(lzma.compress(dump.encode()))


def record_project(out, rows):
    """Archive a finished project, since DVC and git would obey its files if they lay in tests/."""
    write_rows("toy.jsonl", rows[:12], "text", "label")
    write_rows("pool.jsonl", rows[12:48], "text")
    write_rows("test.jsonl", rows[48:], "text", "label")
    call(
        "pet", "init", "project", "--data=toy.jsonl", "--unlabeled=pool.jsonl", "--test=test.jsonl"
    )
    write_model("project/tiny")
    call("pet", "use", "toy", settings=SETTINGS, folder="project")
    call("dvc", "repro", folder="project")
    record_store(out, "project")

    def portable(entry):
        local = (".git", ".pet-python", "mlruns", "mlflow.db", "mlflow.db.lock", "tmp", "cache")
        if Path(entry.name).name in local:
            return None
        return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(out / "project.tar.xz", "w:xz") as archive:
        archive.add("project", ".", filter=portable)


if __name__ == "__main__":
    out = Path(sys.argv[1]).resolve()
    out.mkdir()
    os.environ["DVC_NO_ANALYTICS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_model("tiny")
        record_classifiers(out, make_rows(66))
        record_project(out, make_rows(66))
