"""Members that fill a pattern's blank: their decodings, words and languages."""

from pathlib import Path

import pytest
from support.runs import NO_STUDENT, ONE_GENERATION, TASK_FILE, add_pattern, record_of
from support.toy import PATTERNS_ALONE, PLAIN_PET, edit, other_model, read_rows, write_rows

from pet import Classifier, PetError
from pet.config.params import Params
from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.runtime.observer import Observer
from pet.steps.prepare import prepare

LONG_WORDS = "verbalizer:\n  tool: [very big tool, axe]\n  animal: [my animal]\npatterns:"


def test_every_decoding_learns_and_the_stored_ensemble_is_the_one_that_was_measured(fit):
    edit(TASK_FILE, "patterns:", LONG_WORDS)
    kinds = {
        "max_first": "hinge",
        "free": "generation",
        "constrained": "generation",
        "joint": "joint",
    }
    for kind in kinds:
        add_pattern(kind, template="{text}{sep}{mask}", decoding=kind)
    settings = {"patterns": list(kinds), "train.steps": 80, "train.layers": "all", "train.alpha": 1}
    run = fit(PATTERNS_ALONE | PLAIN_PET | NO_STUDENT | settings | {"split.unlabeled": 90})
    [generation] = run.result.metrics["generations"].values()
    assert min(generation["members"].values()) > 0.7, generation
    assert run.result.metrics["accuracy"] == generation["accuracy"]
    for kind, loss in kinds.items():
        assert f"loss_{loss}" in record_of(run, f"generation 0, {kind}-0").history[0]


def test_generative_and_cloze_members_teach_each_other(fit):
    add_pattern("written", template="{text}{sep}{mask}", decoding="free")
    settings = PATTERNS_ALONE | {"split.labeled": 0, "ipet.start": 12}
    run = fit(settings | {"patterns": ["first", "written"]})
    generations = run.result.metrics["generations"]
    assert list(generations["1"]["members"]) == ["first-0", "written-0"]
    assert record_of(run, "generation 1, written-0").settings["examples"] == 12
    # Untrained, it writes no label, which counts as wrong and teaches nothing.
    assert generations["0"]["members"]["written-0"] == 0
    assert "generation 1, first-0" not in run.trained
    with pytest.raises(PetError, match="gave no answer for any text"):
        fit(settings | PLAIN_PET | {"patterns": ["written"]})


def test_generative_members_join_the_default_recipe(fit):
    for kind in ("free", "joint"):
        add_pattern(kind, template="{text}{sep}{mask}", decoding=kind)
    metrics = fit(
        NO_STUDENT | {"patterns": ["free", "joint"], "split.unlabeled": 30}
    ).result.metrics
    taught = metrics["generations"][str(metrics["teacher"]["generation"])]
    assert list(metrics["generations"]["1"]["members"])[2:] == ["free-0", "joint-0"]
    assert metrics["accuracy"] == taught["accuracy"] > 0.8


def test_optional_patterns_run_only_when_asked_for(toy):
    add_pattern("extra", template="{mask} {text}", optional=True)
    data = load_dataset(Task.load(TASK_FILE), Observer())
    for wanted, count in (("auto", 3), ("all", 4), (["extra"], 1)):
        params = Params.from_preset("quick", {"patterns": wanted})
        assert len(prepare(data, params, Observer()).patterns) == count


def test_a_language_column_is_read_by_members_but_not_by_the_student(fit):
    for path in Path("data/toy").iterdir():
        rows = read_rows(path)
        write_rows(path, [row | {"lang": ("DE", "it")[n % 2]} for n, row in enumerate(rows)])
    edit(TASK_FILE, "labels:", "  language_column: lang\nlanguages: {de: {tool: old axe}}\nlabels:")
    run = fit(ONE_GENERATION)
    assert run.said("Rows in the languages 'it' get the general label words")
    assert list(run.result.metrics["macro_f1_by_language"]) == ["de", "it"]
    assert Classifier.load("out/classifier").fields == ["text"]
    # Without a bias for each language, only the label words can tell these rows apart.
    fit(PATTERNS_ALONE | ONE_GENERATION | NO_STUDENT | {"merge.debias": False})
    rows = [{"text": "my saw", "lang": language} for language in ("de", "it")]
    german, other = Classifier.load("out/classifier").predict_proba(rows)
    assert german != pytest.approx(other)


def test_words_of_mixed_lengths_and_a_model_on_the_stock_path(fit):
    edit(TASK_FILE, "patterns:", "verbalizer:\n  tool: [very big tool, axe]\npatterns:")
    add_pattern("stock", template="{mask} {text}", model=other_model())
    run = fit({"patterns": ["first", "stock"], "split.unlabeled": 30})
    assert run.trained[-3:] == ["generation 1, first-0", "generation 1, stock-0", "student"]
