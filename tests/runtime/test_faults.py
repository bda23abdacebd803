"""Each fault ends in the right result or a clear error, and loses no finished work."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from pet.stages.observer import RunObserver
from safetensors.numpy import save_file
from support.pipeline import PET, closed_port
from support.runs import ONE_GENERATION, ONE_PATTERN, TASK_FILE, Interrupting, flags
from support.toy import PATTERNS_ALONE, contents, toy_settings

from pet import PetError
from pet.models.checkpoint import Checkpoint
from pet.models.defaults import ENGLISH
from pet.runtime.cache import Cache
from pet.runtime.files import atomic_write, scratch, sweep_scratch


@pytest.mark.parametrize("damage", ["flip", "cut"])
def test_damage_anywhere_in_the_cache_is_worked_out_again(fit, finished, damage):
    shutil.copytree(finished / ".pet-cache", ".pet-cache")
    kinds = ["weights", "frozen", "embeddings", "logits"] if damage == "flip" else ["history"]
    for kind in kinds:
        paths = list(Path(".pet-cache", kind).iterdir())
        assert paths
        for path in paths:
            content = path.read_bytes()
            flipped = content[:-1] + bytes([content[-1] ^ 0x40])
            path.write_bytes(flipped if damage == "flip" else content[:20])
    assert "generation 0, first-0" in fit(ONE_PATTERN).trained
    assert contents("out") == contents(finished / "out")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux")
@pytest.mark.parametrize(
    "write", [lambda to: to.write(bytes(10**6)), lambda to: torch.save(torch.ones(10**6), to)]
)
def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path, write):
    (path := tmp_path / "kept").write_text("old")
    with (
        pytest.raises(PetError, match="The disk is full"),
        atomic_write(path),
        open("/dev/full", "wb") as file,
    ):
        write(file)
    assert contents(tmp_path) == {Path("kept"): b"old"}


def test_a_disk_that_fills_up_loses_no_finished_member(fit, finished, monkeypatch):
    room = iter([True] * 5 + [False])

    def save(weights, path):
        if not next(room):
            raise Exception("Error while serializing: I/O error: No space left on device")
        save_file(weights, path)

    with monkeypatch.context() as patch:
        patch.setattr("pet.training.cached.save_file", save)
        with pytest.raises(PetError, match="The disk is full"):
            fit(ONE_PATTERN)
    assert fit(ONE_PATTERN).trained == ["generation 1, first-0", "student"]
    assert contents("out") == contents(finished / "out")


@pytest.mark.parametrize("steps", [1, 4])
def test_a_student_that_diverges_replaces_nothing(fit, finished, steps):
    shutil.copytree(finished, ".", dirs_exist_ok=True)
    changes = {"distill.learning_rate": 1e30, "distill.steps": steps, "distill.epochs": 0}
    with pytest.raises(PetError, match=r"(?i)lower its learning_rate"):
        fit(ONE_PATTERN | changes)
    assert contents("out") == contents(finished / "out")


def test_a_long_training_resumes_to_the_same_bytes(fit, monkeypatch):
    changes = ONE_GENERATION | {"pretrain.enabled": True, "pretrain.steps": 6}
    changes |= {"pretrain.dropout": True, "distill.dropout": True}
    fit(changes, out="whole")
    shutil.rmtree(".pet-cache")
    monkeypatch.setattr("pet.training.resumption.CachedResumption.due", lambda _: True)
    for observer in (Interrupting("pretraining", 4), Interrupting("student", 4)):
        with pytest.raises(KeyboardInterrupt):
            fit(changes, observer=observer)
    assert observer.said("after step 3.")
    assert fit(changes).said("after step 3.")
    assert contents("out") == contents("whole")
    assert Cache().sizes()["unfinished"] == 0


def test_without_the_hub_a_downloaded_model_opens_and_another_is_one_message(toy):
    Checkpoint(ENGLISH, "model").bare()
    code = f"""
import sys
asked = []
sys.addaudithook(lambda event, given: event == "socket.getaddrinfo" and asked.append(given))
from pet import PetError
from pet.models.checkpoint import Checkpoint
Checkpoint({ENGLISH!r}, "model").bare()
assert not asked, asked
import time; time.sleep = lambda seconds: None
try:
    Checkpoint("nobody/nothing", "model")
except PetError as error:
    print(error)
"""
    variables = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    variables["HF_HUB_ETAG_TIMEOUT"] = str(10**10)
    variables["HF_ENDPOINT"] = f"http://127.0.0.1:{closed_port()}"
    printed = subprocess.check_output([sys.executable, "-c", code], env=variables, text=True)
    assert printed.startswith("Cannot load model 'nobody/nothing'")
    assert "check the connection" in printed


def test_a_tracking_server_that_is_down_costs_a_note(fit, pet, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed_port()}")
    fit(ONE_GENERATION, out="outputs", observer=RunObserver("toy"))
    assert capsys.readouterr().err.count("MLflow is not recording") == 1
    assert "Check MLFLOW_TRACKING_URI" in pet("ui", status=2).err


def test_two_runs_at_once_leave_the_whole_result_of_one(fit, tiny_model):
    command = [
        PET,
        "fit",
        TASK_FILE,
        "--out=out",
        *flags(toy_settings(tiny_model) | ONE_GENERATION),
    ]
    runs = [
        subprocess.Popen([*command, f"--set=distill.temperature={each}"], stderr=subprocess.PIPE)
        for each in (1.0, 3.0)
    ]
    for run in runs:
        assert b"not recording" not in run.communicate()[1]
        assert run.returncode == 0
    last = json.loads(Path("out/report.json").read_text())["params"]["distill"]["temperature"]
    assert fit(ONE_GENERATION | {"distill.temperature": last}, out="alone").trained == ["student"]
    assert contents("out") == contents("alone")


def test_what_a_killed_run_left_is_deleted_and_a_live_ones_is_not(tmp_path):
    (left := tmp_path / ".partial-abcd1234/new").mkdir(parents=True)
    with scratch(tmp_path) as live:
        (live / "file").touch()
        sweep_scratch(tmp_path)
        assert (live / "file").exists()
    assert not left.parent.exists()


def test_the_cache_keeps_to_its_limit_and_clears_only_its_own_files(pet, monkeypatch):
    monkeypatch.setenv("PET_CACHE_GB", "0.001")
    monkeypatch.setattr("pet.runtime.cache._ROOM_FOR_SMALL", 0)
    for number, kind in enumerate(["logits", "frozen", "weights", "frozen", "frozen"]):
        with Cache().adding(kind, f"{number:032}") as draft:
            draft.write_bytes(bytes(400_000))
    held = {kind: size for kind, size in Cache().sizes().items() if size}
    assert held == {"frozen": 800_000, "logits": 400_000}
    (mine := Path(".pet-cache/weights/mine.bin")).touch()
    assert "0.8 MB  frozen" in pet("cache").out
    pet("cache", "--clear")
    assert set(contents(".pet-cache")) == {Path(".gitignore"), mine.relative_to(".pet-cache")}


def test_a_pool_too_large_to_keep_gives_nearly_the_same_logits(fit, monkeypatch):
    changes = PATTERNS_ALONE | ONE_GENERATION | {"precision": "fp32"}
    kept = fit(changes).result.trainings[-1].history
    shutil.rmtree(".pet-cache")
    monkeypatch.setattr("pet.models.frozen.MOST_KEPT", 0)
    streamed = fit(changes).result.trainings[-1].history
    assert Cache().sizes()["frozen"] == 0
    assert [x["loss"] for x in streamed] == pytest.approx([x["loss"] for x in kept], rel=0.02)
