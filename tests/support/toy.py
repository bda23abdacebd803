"""A tiny model, a small keyword task, and the settings that train on them in a second."""

import json
import random
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import torch
import transformers
from safetensors.torch import load_file, save_file

from pet.runtime.observer import Observer

ROOT = Path(__file__).parents[2]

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


def tiny_config(kind="bert", **changes):
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
    sizes |= {"intermediate_size": 64, "vocab_size": len(WORDS) + 5, "initializer_range": 0.1}
    return transformers.AutoConfig.for_model(kind, **sizes | changes)


def tiny_tokenizer():
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    return transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)})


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
    "merge.fallback": False,
    "distill.layers": 6,
    "distill.model": "same",
    "distill.learning_rate": 3e-3,
}
"""For a test of the published method's parts: cloze members alone, merged by `wmean`."""


def toy_settings(model):
    """The default recipe, made small."""
    return {
        "embedding.model": model,
        "task": "toy",
        "model": model,
        "train.steps": 4,
        "train.learning_rate": 3e-3,
        "ipet.generations": 1,
        "ipet.growth": 2,
        "distill.steps": 4,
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


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


PLAIN_PET = {"ipet.generations": 0}


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


LABELED, TEST = Path("data/toy/labeled.jsonl"), Path("data/toy/test.jsonl")


def change_weights(folder):
    """Scale the weights of the model in a folder, and leave its other files as they are."""
    path = Path(folder, "model.safetensors")
    weights = {name: 1.5 * value for name, value in load_file(path).items()}
    save_file(weights, path, {"format": "pt"})


def other_model(kind="distilbert", **changes):
    torch.manual_seed(1)
    config = tiny_config(kind, **{"hidden_dim": 64} | changes)
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained("other")
    tiny_tokenizer().save_pretrained("other")
    return "other"
