"""Tiny models and a small keyword task, made on the spot."""

import json
import os
import random
import sys
import tempfile
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import pytest
import torch
import transformers
from hypothesis import settings

from pet.config.params import Params, flatten, preset_values
from pet.runtime.observer import Observer

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["XDG_STATE_HOME"] = tempfile.mkdtemp()  # Where the digests of our outputs are noted.
settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]
TOPICS = {
    "fruit": ["apple", "pear", "plum", "grape"],
    "animal": ["cat", "dog", "horse", "goat"],
    "tool": ["saw", "drill", "hammer", "axe"],
}
FILLER = ["the", "a", "my", "old", "new", "big", "small", "red", "was", "is", "here", "there"]
WORDS = [*TOPICS, *chain(*TOPICS.values()), *FILLER, "topic", "about", "very", ":", ".", "[", "]"]
TASK = """\
data:
  labeled: data/toy/labeled.jsonl
  unlabeled: data/toy/pool.jsonl
  test: data/toy/test.jsonl
labels: [fruit, animal, tool]
patterns:
  first: "{mask} : {text}"
  last: "{text} . about {mask} ."
  topic: "topic {mask} {sep} {text}"
"""


EVERY_STAGE = {
    "pretrain.enabled": True,
    "pretrain.steps": 2,
    "train.alpha": [0.99, 0.9],
    "zero_shot.enabled": True,
    "supervised.enabled": True,
    "supervised.steps": 2,
    "supervised.epochs": 0,
}


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=2, help="How often to kill `dvc repro`.")
    parser.addoption("--record", action="store_true", help="Renew tests' recorded.json.")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that both workers end together."""
    items.sort(key=lambda item: item.path.stem not in ("test_docs", "test_dvc"))


def tiny_config(kind="bert", **changes):
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
    sizes |= {"intermediate_size": 64, "vocab_size": len(WORDS) + 5, "initializer_range": 0.1}
    return transformers.AutoConfig.for_model(kind, **sizes | changes)


def tiny_tokenizer():
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    return transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)})


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny-bert")
    torch.manual_seed(0)
    transformers.AutoModelForMaskedLM.from_config(tiny_config()).save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return str(folder)


def toy_rows(count, seed=0):
    """Distinct texts, each with two words of its label among filler."""
    rng, rows = random.Random(seed), {}
    while len(rows) < count:
        label = list(TOPICS)[len(rows) % 3]
        words = rng.choices(FILLER, k=rng.randint(1, 5)) + rng.choices(TOPICS[label], k=2)
        rng.shuffle(words)
        rows[" ".join(words)] = label
    return [{"text": text, "label": label} for text, label in rows.items()]


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def read_rows(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_toy_task(root):
    rows = toy_rows(240)
    write_rows(root / "data/toy/labeled.jsonl", rows[:30])
    write_rows(root / "data/toy/pool.jsonl", [{"text": row["text"]} for row in rows[30:180]])
    write_rows(root / "data/toy/test.jsonl", rows[180:])
    (root / "tasks").mkdir(exist_ok=True)
    (root / "tasks/toy.yaml").write_text(TASK)


PATTERNS_ALONE = {
    "calibrate": False,
    "embedding.model": "none",
    "embedding.words": 0,
    "choose.patterns": "all",
    "train.mlm_ratio": 0.0625,
    "train.layers": 2,
    "ipet.teacher_share": 0.25,
    "ipet.selection": "drawn",
    "merge.reduction": "wmean",
    "merge.scale": False,
    "merge.fallback": False,
    "distill.layers": 6,
}


def default_recipe(model):
    """What turns the toy settings back into the default method."""
    quick = flatten(preset_values("quick"))
    tiny = {"embedding.model": model, "distill.model": "auto", "distill.learning_rate": 1e-4}
    return {key: quick[key] for key in PATTERNS_ALONE} | tiny


def toy_settings(model):
    return PATTERNS_ALONE | {
        "task": "toy",
        "model": model,
        "train.steps": 4,
        "train.learning_rate": 3e-3,
        "ipet.generations": 1,
        "ipet.growth": 2,
        "distill.model": "same",
        "distill.steps": 4,
        "distill.learning_rate": 3e-3,
        "zero_shot.enabled": False,
        "supervised.enabled": False,
    }


class Recorder(Observer):
    def __init__(self):
        self.notes, self.trained, self.result = [], [], None

    def note(self, message):
        self.notes.append(message)

    @contextmanager
    def training(self, record):
        yield lambda: None
        self.trained.append(record.name)

    def finished(self, result):
        self.result = result

    def said(self, text):
        return any(text in note for note in self.notes)


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    names = ["PET_CACHE_DIR", "PET_CACHE_GB", "PET_DEVICE", "DVC_ROOT", "DVC_STAGE"]
    for name in [*names, "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """The working folder, holding the toy task and an empty cache."""
    write_toy_task(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def pet(toy, monkeypatch, capsys):
    """Calls the command line, in this process."""
    from pet.stages.cli import main

    def call(*arguments, status=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["pet", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed
        return printed

    return call


@pytest.fixture
def fit(toy, tiny_model):
    """Runs the toy task with some settings changed, and returns what the run reported."""
    from pet.api import fit_task
    from pet.config.task import Task

    def run(changes=None, out="out", observer=None):
        observer = observer or Recorder()
        params = Params.from_preset("quick", toy_settings(tiny_model) | (changes or {}))
        fit_task(Task.load(Path("tasks/toy.yaml")), params, Path(out), observer)
        return observer

    return run


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))
