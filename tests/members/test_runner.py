"""Members are seeded and cached, and their models take turns in memory."""

import shutil
import weakref
from pathlib import Path

import pytest
from support.runs import ONE_GENERATION, ONE_PATTERN, TASK_FILE, Interrupting, add_pattern
from support.toy import TEST, contents, edit, other_model, toy_rows, write_rows

from pet.models.checkpoint import Checkpoint


def seeds(run):
    return {record.name: record.settings["seed"] for record in run.result.trainings}


def test_a_rerun_trains_only_the_student_and_gives_the_same_bytes(fit, finished):
    shutil.copytree(finished / ".pet-cache", ".pet-cache")
    assert fit(ONE_PATTERN).trained == ["student"]
    assert contents("out") == contents(finished / "out")


def test_the_seed_alone_decides_a_run_with_dropout(fit):
    changes = ONE_GENERATION | {"train.dropout": True, "distill.dropout": True}
    fit(changes, out="first")
    shutil.rmtree(".pet-cache")
    assert len(fit(changes, out="second").trained) == 4
    assert contents("first") == contents("second")
    fit(changes | {"seed": 1}, out="third")
    assert contents("first/classifier") != contents("third/classifier")


def test_seeds_are_distinct_and_another_pattern_changes_none(fit):
    settings = ONE_GENERATION | {"repetitions": 2}
    before = seeds(fit(settings))
    assert len(set(before.values())) == 2 + 2 + 1
    run = fit(settings | {"patterns": ["topic", "first"]})
    assert before.items() <= seeds(run).items()
    assert run.trained == ["generation 0, topic-0", "generation 0, topic-1", "student"]


def test_a_removed_pattern_leaves_the_ensemble(fit, finished):
    shutil.copytree(finished / ".pet-cache", ".pet-cache")
    edit(TASK_FILE, '  first: "{mask} : {text}"\n  last: "{text} . about {mask} ."\n', "")
    for generation in fit().result.metrics["generations"].values():
        assert list(generation["members"])[2:] == ["topic-0"]


def test_an_interrupted_run_resumes_to_the_same_result(fit, finished):
    with pytest.raises(KeyboardInterrupt):
        fit(ONE_PATTERN, observer=Interrupting("generation 1, first", 2))
    assert fit(ONE_PATTERN).trained == ["generation 1, first-0", "student"]
    assert contents("out") == contents(finished / "out")


def test_a_half_written_member_is_never_used(fit, monkeypatch):
    def cut_short(weights, path):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("pet.training.cached.save_file", cut_short)
        with pytest.raises(KeyboardInterrupt):
            fit(ONE_GENERATION)
    assert not list(Path(".pet-cache/weights").iterdir())
    assert len(fit(ONE_GENERATION).trained) == 4


def test_a_new_test_file_retrains_no_member_and_its_labels_steer_nothing(fit, finished):
    write_rows(TEST, [row | {"label": "tool"} for row in toy_rows(300)[240:]])
    assert len(fit(ONE_PATTERN, out="fresh").trained) == 7
    assert contents("fresh/classifier") == contents(finished / "out/classifier")
    shutil.rmtree(".pet-cache")
    shutil.copytree(finished / ".pet-cache", ".pet-cache")
    assert fit(ONE_PATTERN).trained == ["student"]
    assert contents("out") == contents("fresh")


def test_a_full_cache_drops_weights_but_not_results(fit, finished, monkeypatch):
    monkeypatch.setenv("PET_CACHE_GB", "1e-9")
    fit(ONE_PATTERN)
    assert len(list(Path(".pet-cache/weights").iterdir())) <= 1
    assert not list(Path().rglob(".partial-*"))
    assert contents("out") == contents(finished / "out")
    assert fit(ONE_PATTERN).trained == ["student"]


def test_one_model_at_a_time_is_in_memory(fit, tiny_model, monkeypatch):
    add_pattern("foreign", template="{mask} {text}", model=other_model())
    loaded, others = weakref.WeakSet(), []

    def load(*arguments, real=Checkpoint._load, **options):
        others.append(len(loaded))
        model, missing = real(*arguments, **options)
        loaded.add(model)
        return model, missing

    monkeypatch.setattr(Checkpoint, "_load", load)
    models = {"embedding.model": [tiny_model, "other"], "distill.model": "same"}
    fit(models | {"patterns": ["first", "foreign"], "split.unlabeled": 30})
    assert len(others) >= 4 + 2 + 1
    assert not any(others), others
