"""What `pet check` measures and reports before a run."""

import json

from support.runs import (
    ONE_PATTERN,
    POOL,
    TASK_FILE,
    flags,
)
from support.toy import LABELED, edit, toy_rows, toy_settings, write_rows

from pet.config.params import Params
from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.data.splits import split
from pet.runtime.observer import Observer
from pet.text.verbalizer import PatternEncoder


def test_no_test_row_is_scored(pet, tiny_model, monkeypatch):
    edit(TASK_FILE, "  unlabeled: data/toy/pool.jsonl\n  test: data/toy/test.jsonl\n", "")
    write_rows(LABELED, toy_rows(300))
    settings = toy_settings(tiny_model) | ONE_PATTERN | {"split.labeled": 10}
    data = load_dataset(Task.load(TASK_FILE), Observer())
    sizes = Params.from_preset("quick", settings).split
    test = {row.id for row in split(data.labeled, None, None, data.labels, sizes, 0).test}
    read = set()

    def spy(self, rows, real=PatternEncoder.__call__):
        read.update(row.id for row in rows)
        return real(self, rows)

    monkeypatch.setattr(PatternEncoder, "__call__", spy)
    found = json.loads(pet("check", TASK_FILE, "--measure", "--json", *flags(settings)).out)
    assert len(test) == 145
    assert not read & test
    assert found["zero_shot"]["rows"] == len(read) == 300 - 145


def test_long_texts_are_reported_where_there_is_no_pattern(pet, tiny_model):
    write_rows(POOL, [{"text": "cat " * (600 + number)} for number in range(30)])
    models = {"model": tiny_model, "embedding.model": tiny_model}
    printed = pet("check", TASK_FILE, "--preset=fast", *flags(models)).out
    assert "shortens 50.0% of the texts" in printed
