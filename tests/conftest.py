"""Tiny models and a small keyword task, made on the spot."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
import torch
import transformers
from hypothesis import settings
from support.browser import chromium_page
from support.runs import ONE_PATTERN, TASK_FILE
from support.toy import (
    WORDS,
    Recorder,
    tiny_config,
    tiny_tokenizer,
    toy_settings,
    write_toy_task,
)

from pet.config.params import Params

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["DVC_NO_ANALYTICS"] = "1"
os.environ["XDG_STATE_HOME"] = tempfile.mkdtemp()  # Where the digests of our outputs are noted.
settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=2, help="How often to kill `dvc repro`.")
    parser.addoption("--record", action="store_true", help="Renew tests' recorded.json.")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that both workers end together."""
    items.sort(key=lambda item: item.path.stem not in ("test_docs", "test_dvc", "test_ray"))


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny-bert")
    torch.manual_seed(0)
    transformers.AutoModelForMaskedLM.from_config(tiny_config()).save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def generators(tmp_path_factory):
    """A tiny sequence-to-sequence model, a causal one, and a causal one with a chat template."""
    shared = {"vocab_size": len(WORDS) + 5, "pad_token_id": 0, "eos_token_id": 3}
    t5 = transformers.T5Config(
        d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=4, decoder_start_token_id=0, **shared
    )
    gpt = transformers.GPT2Config(
        n_embd=32, n_layer=2, n_head=4, n_positions=64, initializer_range=0.3, bos_token_id=2
    )
    gpt.update(shared)
    folders = {}
    for name, kind, config in (
        ("t5", transformers.AutoModelForSeq2SeqLM, t5),
        ("gpt", transformers.AutoModelForCausalLM, gpt),
        ("chat", transformers.AutoModelForCausalLM, gpt),
    ):
        folders[name] = str(tmp_path_factory.mktemp("instruction") / name)
        torch.manual_seed(0)
        kind.from_config(config).save_pretrained(folders[name])
        tokenizer = tiny_tokenizer()
        tokenizer.eos_token = "[SEP]"
        if name == "chat":
            tokenizer.chat_template = "[CLS] topic {{ messages[0].content }} [SEP] about"
        tokenizer.save_pretrained(folders[name])
    return folders


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """A new MLflow database. Copying it is much quicker than migrating another."""
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def store(toy, empty_store):
    """The working folder has an MLflow database already."""
    shutil.copy(empty_store, toy)


@pytest.fixture
def page():
    """A page in Chromium. Name it first among a test's fixtures, so that a skip costs nothing."""
    with chromium_page() as opened:
        yield opened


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


@pytest.fixture(scope="session")
def finished(tiny_model, tmp_path_factory):
    """A folder in which the toy task ran with `ONE_PATTERN`, from an empty cache into `out`."""
    from pet.api import fit_task
    from pet.config.task import Task

    write_toy_task(folder := tmp_path_factory.mktemp("finished"))
    params = Params.from_preset("quick", toy_settings(tiny_model) | ONE_PATTERN)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("PET_CACHE_DIR", ".pet-cache")
        fit_task(Task.load(TASK_FILE), params, Path("out"), Recorder())
    return folder
