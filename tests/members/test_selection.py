"""Choosing patterns, label words and alpha."""

import json
import shutil
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from support.runs import NO_STUDENT, ONE_GENERATION, POOL, TASK_FILE, flags, record_of
from support.toy import (
    FILLER,
    LABELED,
    PATTERNS_ALONE,
    PLAIN_PET,
    TEST,
    TOPICS,
    contents,
    edit,
    read_rows,
    toy_rows,
    toy_settings,
    write_rows,
)

from pet.config.patterns import are_codes
from pet.models.network import MaskedLm
from pet.text.petal import best_words
from pet.text.tokens import BLOCK


def members(run):
    return len(run.result.metrics["generations"]["0"]["members"])


def test_one_general_pattern_is_chosen_unless_all_are_asked_for(fit):
    TASK_FILE.write_text(TASK_FILE.read_text().partition("patterns:")[0])
    small = {"split.labeled": 9, "split.unlabeled": 20, "split.test": 6, "train.steps": 1}
    run = fit(small | PLAIN_PET)
    assert run.said("Chose the pattern(s)")
    assert members(run) == 2 + 1
    assert members(fit(small | PLAIN_PET | {"choose.patterns": "all"})) == 2 + 3
    alone = {"embedding.model": "none", "embedding.words": 0, "distill.model": "same"}
    assert members(fit(small | alone)) == 2


def test_a_pattern_with_no_weight_is_left_out_after_a_sample(fit, monkeypatch):
    """The pattern `blind` reads a column that says nothing of the label."""
    rows = [row | {"noise": f"the {FILLER[i // 3 % 12]}"} for i, row in enumerate(toy_rows(1300))]
    write_rows(LABELED, rows[:150])
    write_rows(POOL, [{"text": x["text"], "noise": x["noise"]} for x in rows[150:1270]])
    write_rows(TEST, rows[1270:])
    own = 'patterns:\n  first: "{mask} : {text}"\n  blind: "{mask} : {noise}"\n'
    TASK_FILE.write_text(TASK_FILE.read_text().partition("patterns:")[0] + own)
    read, run_frozen = [], MaskedLm.run_frozen

    def counting(self, inputs, advance):
        read.extend(inputs)
        return run_frozen(self, inputs, advance)

    monkeypatch.setattr(MaskedLm, "run_frozen", counting)
    settings = PLAIN_PET | {"distill.epochs": 0, "split.monitor": 0}
    run = fit(settings)
    assert run.said("Left out the pattern(s) 'blind'")
    assert [x for x in run.trained if x.endswith("-0")] == ["generation 0, first-0"]
    assert len(read) == (150 + 1120) + (150 + BLOCK)
    named = fit(settings | {"patterns": ["first", "blind"]})
    assert named.result.metrics["teacher"]["weights"]["blind-0"] < 0.05


def as_codes(codes):
    edit(TASK_FILE, "labels: [fruit, animal, tool]\n", "")
    for path in (LABELED, TEST):
        rows = [row for row in read_rows(path) if row["label"] in codes]
        write_rows(path, [row | {"label": codes[row["label"]]} for row in rows])


def test_words_are_searched_for_labels_that_are_codes(fit):
    as_codes(dict(zip(TOPICS, "a:.", strict=True)))
    run = fit(ONE_GENERATION | NO_STUDENT | {"train.steps": 60, "train.layers": "all"})
    assert run.said("Found words for the pattern first")
    assert run.result.metrics["generations"]["0"]["members"]["first-0"] > 0.7
    groups = json.loads(Path("out/classifier/config.json").read_text())["pet"]["ensemble"]["groups"]
    words = list(chain(*groups[-1]["description"]["pattern"]["words"].values()))
    assert len(set(words)) == len(words) >= 3
    assert all(word.isalpha() for word in words)


def test_no_accuracy_is_shown_on_the_rows_that_chose_the_label_words(pet, tiny_model):
    as_codes({"fruit": "0", "animal": "1"})
    edit(TASK_FILE, "  test: data/toy/test.jsonl\n", "")
    shutil.copytree(tiny_model, "digits")  # Its tokenizer has to know the two labels.
    edit("digits/tokenizer.json", '"very"', '"0"')
    edit("digits/tokenizer.json", '"about"', '"1"')
    settings = toy_settings("digits") | ONE_GENERATION
    printed = pet("fit", TASK_FILE, "--out=out", *flags(settings))
    said = " ".join((printed.out + printed.err).split())
    assert "Found words for the pattern first" in said
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert metrics["untrained_accuracy"] == {}


def test_found_words_tell_the_labels_apart_and_are_not_shared():
    # Token 0 is the likeliest under both labels, and token 3 is no word.
    odds = np.array([[5, 2, -3, 4, 1], [5, -2, 3, -4, 0]], float)
    counts = np.array([2.0, 10])
    assert best_words(odds * counts[:, None], counts, lambda token: token != 3, 3) == [[1, 4], [2]]


@pytest.mark.parametrize(
    ("names", "codes"),
    [("0 1", True), ("A B", True), ("class1 class2", True), ("no yes", False), ("好 差", False)],
)
def test_which_names_are_codes(names, codes):
    assert are_codes({name: [name] for name in names.split()}) == codes


def test_alpha_is_chosen_on_held_out_labelled_examples(fit):
    """With next to no weight on the labels, a member cannot learn them."""
    settings = {"train.steps": 40, "train.layers": "all", "train.mlm_ratio": 1}
    settings = PATTERNS_ALONE | ONE_GENERATION | settings
    run = fit(settings | {"train.alpha": [1e-9, 1]})
    assert run.result.metrics["alpha"]["chosen"] == 1
    assert list(run.result.metrics["alpha"]["trials"]) == ["1e-09", "1.0"]
    assert record_of(run, "trial of alpha 1.0, first-0").settings["examples"] == 15
    fit(settings | {"train.alpha": 1}, out="given")
    assert contents("given/classifier") == contents("out/classifier")


def test_alpha_is_judged_by_the_runs_own_merge(fit):
    """The pattern is useless. Weighing by evidence sees that, and weighing by `wmean` does not."""
    settings = ONE_GENERATION | {"train.alpha": [0.9, 1], "train.steps": 1}
    evidence, wmean = (
        fit(settings | {"merge.reduction": reduction}).result.metrics["alpha"]["trials"]["1.0"]
        for reduction in ("evidence", "wmean")
    )
    assert evidence["accuracy"] > 0.8
    assert evidence["loss"] < wmean["loss"]
