"""What MLflow shows of whole runs of each kind."""

import html
import json
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pet.stages.observer import RunObserver
from pet.stages.tracking.clock import Clock
from pet.stages.tracking.description import description
from pet.stages.tracking.naming import run_name, varying
from pet.stages.tracking.tracker import Tracker
from support.runs import BASELINES, NO_PATTERNS, ONE_PATTERN, POOL, TASK_FILE
from support.toy import LABELED, PLAIN_PET, TEST, edit, toy_rows, write_rows
from support.tracking import logged, seconds

from pet.config.params import Params, flatten
from pet.models.device import Runtime
from pet.runtime.files import read_json
from pet.runtime.observer import Result

QUICKEST = NO_PATTERNS | PLAIN_PET


@pytest.fixture
def track(fit, store, capsys):
    """Runs the toy task, and returns its metrics with what `logged` finds."""

    def run(changes):
        fit(changes, observer=RunObserver("toy"))
        assert "not recording" not in capsys.readouterr().err
        client, [result], trainings = logged()
        return read_json(Path("out/metrics.json")), client, result, trainings

    return run


def columns(client, result):
    tag = client.get_experiment(result.info.experiment_id).tags[
        "mlflow.sharedViewState.pet-results"
    ]
    return json.loads(json.loads(tag)["state"])["selectedColumns"]


def test_each_figure_has_one_name_and_each_model_its_own_scores(track):
    before = time.time()
    metrics, client, result, trainings = track(ONE_PATTERN | BASELINES | {"merge.fallback": False})
    scores, compared = result.data.metrics, metrics["comparison"]
    for name in ("accuracy", "accuracy_low", "macro_f1", "monitor_accuracy", "calibration_error"):
        assert scores[name] == metrics[name]
    assert not [name for name in scores if name.startswith("classifier/") or "/gain" in name]
    assert scores["classifier_gain_over/supervised"] == compared["supervised"]["gain"]
    assert scores["classifier_gain_over/zero_shot_low"] == compared["zero_shot"]["gain_low"]
    assert not {"alpha", "temperature"} & set(result.data.params)
    assert (
        trainings["student"].data.params["temperature"] == result.data.params["distill.temperature"]
    )

    for number, entry in metrics["generations"].items():
        for name, member in (("first-0", "first-0"), ("common words", "common words-0")):
            own = trainings[f"generation {number}, {name}"].data.metrics
            assert own["own_accuracy"] == entry["members"][member]
            assert own["weight"] == pytest.approx(entry["weights"][member], abs=1e-5)
    assert trainings["student"].data.metrics["own_accuracy"] == metrics["accuracy"]
    supervised = trainings["supervised baseline"].data.metrics["own_accuracy"]
    assert supervised == metrics["baselines"]["supervised"]["accuracy"]

    assert before * 1000 - 1 <= result.info.start_time
    assert result.info.start_time <= min(run.info.start_time for run in trainings.values())
    assert seconds(result) > scores["training_seconds"] > 0
    assert columns(client, result) == ["metrics.`accuracy`", "metrics.`macro_f1`"]
    page = client.download_artifacts(result.info.run_id, "report.html", ".")
    assert Path(page).read_bytes() == Path("out/report.html").read_bytes()
    table = result.data.tags["mlflow.note.content"].split("```")[1].strip().splitlines()
    assert len(table) == 1 + len(compared)
    assert len({row.index("%") for row in table[1:]}) <= 2  # An accuracy may have another digit.


def test_a_replayed_run_lasts_as_long_as_its_trainings_did(finished, store):
    result = Result.of(read_json(finished / "out/report.json"))
    trainings = [replace(record, usage={"seconds": 100.0}) for record in result.trainings]
    Tracker("toy").log_result(replace(result, trainings=trainings), {})
    _, [parent], children = logged()
    assert [seconds(run) for run in children.values()] == pytest.approx(
        [100] * len(trainings), 1e-3
    )
    assert seconds(parent) >= 100 * len(trainings)
    assert len({run.info.run_id for run in children.values()}) == len(trainings)


def test_a_result_from_changed_data_says_so(finished, store):
    result, tracker = Result.of(read_json(finished / "out/report.json")), Tracker("toy")
    for seed, digest in enumerate("aab", 1):
        changed = {"params": result.params | {"seed": seed}, "provenance": {"data": {"x": digest}}}
        tracker.log_result(replace(result, trainings=[], **changed), {}, began=seed)
    starts = [run.info.run_name.split(", ")[0] for run in logged()[1]]
    assert starts[:2] == ["new data", "seed=2"]


def test_the_clock_runs_from_the_first_stage_of_one_dvc_repro(toy, monkeypatch):
    def stage(name, now, dvc=1):
        monkeypatch.setenv("DVC_STAGE", name)
        monkeypatch.setattr("pet.stages.tracking.clock.time", SimpleNamespace(time=lambda: now))
        monkeypatch.setattr("pet.stages.tracking.clock.dvc_pid", lambda: dvc)
        return Clock()

    for now, name in enumerate(["prepare", "schedule", "train"], 10):
        stage(name, now)
    assert stage("report", 20).stop() == 10
    assert stage("report", 30).stop() is None  # This is `dvc repro --single-item report`.
    stage("prepare", 40, dvc=2)  # This one is killed.
    stage("schedule", 50, dvc=3)
    assert stage("a stage of the user's, which calls pet fit", 55).stop() == 55
    assert stage("report", 60, dvc=3).stop() == 50


def test_gpu_memory_is_logged_for_each_network_and_its_peak_for_the_result(track, monkeypatch):
    peaks, memory = iter([300, 100]), Runtime.memory
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda: next(peaks) * 2**20)
    monkeypatch.setattr(torch.cuda, "max_memory_reserved", lambda: 512 * 2**20)
    on_gpu = SimpleNamespace(device=torch.device("cuda"))
    monkeypatch.setattr(Runtime, "memory", lambda _: memory(on_gpu))
    _, _, result, trainings = track(ONE_PATTERN | PLAIN_PET)
    runs = trainings["generation 0, first-0"], trainings["student"], result
    assert [run.data.metrics["gpu_allocated_mib"] for run in runs] == [300, 100, 300]
    assert [run.data.metrics["gpu_reserved_mib"] for run in runs] == [512] * 3


def test_a_run_with_no_test_rows_shows_its_estimate(track):
    edit(TASK_FILE, "  test: data/toy/test.jsonl\n", "")
    metrics, client, result, trainings = track(QUICKEST)
    scores = result.data.metrics
    assert "accuracy" not in scores
    for name in ("accuracy", "accuracy_low", "accuracy_high", "macro_f1", "majority", "probe"):
        assert scores[f"estimate/{name}"] == metrics["estimate"][name]
    assert scores["shares/fruit"] == metrics["shares"]["fruit"]["share"]
    assert scores["shares_high/fruit"] == metrics["shares"]["fruit"]["high"]
    assert columns(client, result)[0] == "metrics.`estimate/accuracy`"
    own = trainings["generation 0, common words"].data.metrics
    left_out = metrics["generations"]["0"]["out_of_fold"]["common words-0"]
    assert own["cross_validated_accuracy"] == left_out
    assert "weight" in own


def relabel(label):
    """Replace the toy task by one with the labels that `label` gives to each row and its index."""
    rows = [row | {"label": label(index, row)} for index, row in enumerate(toy_rows(330))]
    write_rows(LABELED, rows[:120])
    write_rows(POOL, [{"text": row["text"]} for row in rows[120:210]])
    write_rows(TEST, rows[210:])
    TASK_FILE.write_text(TASK_FILE.read_text().partition("labels:")[0])


def test_a_run_with_several_labels_a_text(track):
    relabel(lambda _, row: [row["label"], *({"old", "big"} & set(row["text"].split()))])
    metrics, _, result, trainings = track(QUICKEST)
    assert result.data.metrics["micro_f1"] == metrics["micro_f1"]
    assert result.data.metrics["f1/old"] == metrics["f1"]["old"]
    assert {"own_accuracy", "weight"} <= set(trainings["generation 0, common words"].data.metrics)


def test_each_of_many_labels_has_its_scores_although_their_names_collide(track):
    relabel(lambda index, _: f"label {index % 30}{'?' if index % 60 < 30 else '%'}")
    metrics, _, result, _ = track(QUICKEST)
    for group in ("recall", "f1"):
        found = [x for name, x in result.data.metrics.items() if name.startswith(f"{group}/")]
        assert len(found) == 60
        assert sorted(found) == sorted(metrics[group].values())


def test_a_label_in_the_description_stays_text(finished):
    label = "<img src=x> ![a](http://b) `c`"
    metrics = read_json(finished / "out/metrics.json") | {"task_metrics": {f"f1.{label}": 0.5}}
    [line] = [line for line in description(metrics).splitlines() if "img" in line]
    assert not set("<>[]`:") & set(line)
    assert label in html.unescape(line)


def settings(changes=None, preset="quick"):
    values = flatten(Params.from_preset(preset, changes).model_dump())
    return {key: str(value) for key, value in values.items()}


@pytest.mark.parametrize(
    ("changes", "preset", "name"),
    [
        ({}, "quick", "defaults"),
        ({"distill.temperature": 4}, "quick", "temperature=4.0"),
        (
            {"train.steps": 7, "pretrain.enabled": True},
            "quick",
            "train.steps=7, pretrain.enabled=True",
        ),
        ({"model": "/home/ann/bert"}, "quick", "model=bert"),
        ({"seed": 2}, "classic", "seed=2, classic"),
    ],
)
def test_a_name_gives_the_changes_to_the_nearest_preset(changes, preset, name):
    assert run_name(settings(changes, preset), 40, []) == f"{name}, 40 labelled"


_KEYS = ("seed", "max_length", "train.steps", "distill.steps", "split.test", "split.unlabeled")
_CHANGES = st.dictionaries(st.sampled_from(_KEYS), st.sampled_from(["41", "42"]))


@given(st.lists(_CHANGES, min_size=1, max_size=4), st.sampled_from(_KEYS))
def test_a_name_starts_with_the_setting_that_changed_last(earlier, key):
    defaults = settings()
    results = [defaults | changes for changes in [earlier[0] | {key: "43"}, *earlier]]
    assert set(varying(results)) == {x for x in _KEYS if len({y[x] for y in results}) > 1}
    first = run_name(results[0], 40, results[1:]).partition(",")[0]
    assert f"{key}=43".endswith(first)
