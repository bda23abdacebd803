"""Whole runs on devices that are stood in for. The arithmetic is the CPU's; torch's checks run."""

import os
import subprocess
import sys
import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support.toy import ROOT, toy_rows, toy_settings
from torch.overrides import TorchFunctionMode
from torch.utils import _foreach_utils

import pet
from pet.models.device import Runtime
from pet.models.network import Network

ROWS = toy_rows(90)


class StandIn(TorchFunctionMode):
    """Sends to the CPU what is meant for the device `name`, after the checks of that device."""

    def __init__(self, name, kernels=True):
        super().__init__()
        self.name, self.kernels, self.arrivals = name, kernels, 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        def is_ours(value):
            return isinstance(value, str | torch.device) and str(value) == self.name

        kwargs = kwargs or {}
        if function is torch.Tensor.pin_memory:
            return args[0]
        if function is torch.device or not any(map(is_ours, [*args, *kwargs.values()])):
            return function(*args, **kwargs)
        if not self.kernels:
            raise RuntimeError("CUDA error: no kernel image is available for execution")
        args = ["cpu" if is_ours(value) else value for value in args]
        result = function(*args, **{k: "cpu" if is_ours(v) else v for k, v in kwargs.items()})
        if isinstance(result, torch.Tensor):
            self.arrivals += 1
            if result.dtype == torch.float64:
                raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
        return result


def stand_in_for(backend, monkeypatch, **answers):
    answers |= {"manual_seed": torch.default_generator.manual_seed}
    answers |= {"get_rng_state": lambda device: torch.get_rng_state()}
    answers |= {"set_rng_state": lambda state, device: torch.set_rng_state(state)}
    for name, answer in answers.items():
        monkeypatch.setattr(backend, name, answer)


@pytest.fixture
def mps(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    memory = dict.fromkeys(["current_allocated_memory", "driver_allocated_memory"], lambda: 2**20)
    stand_in_for(torch.mps, monkeypatch, **memory)
    # torch's own table says whether MPS has the foreach kernels.
    supported = _foreach_utils._device_has_foreach_support(torch.device("mps"))
    for module in (_foreach_utils, torch.nn.utils.clip_grad):
        monkeypatch.setattr(module, "_device_has_foreach_support", lambda device: supported)
    with StandIn("mps") as device:
        yield device


@pytest.fixture
def old_card(monkeypatch):
    """torch finds a card with tensor cores and no bf16."""
    memory = ["max_memory_allocated", "max_memory_reserved", "reset_peak_memory_stats"]
    stand_in_for(
        torch.cuda,
        monkeypatch,
        is_available=lambda: True,
        is_bf16_supported=lambda including_emulation=True: False,
        get_device_capability=lambda device=None: (7, 0),
        **dict.fromkeys(memory, lambda: 2**20),
    )
    # In a build with CUDA, the optimizer would ask the real driver for its stream.
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **options: None)


def fitted(model, labels=lambda row: row["label"], **changes):
    settings = toy_settings(model) | {"supervised.enabled": True}
    settings |= {"supervised.steps": 2, "supervised.epochs": 0, "train.dropout": True}
    texts = [row["text"] for row in ROWS]
    return pet.fit(
        texts[:18],
        list(map(labels, ROWS[:18])),
        texts[18:70],
        test=texts[70:],
        test_labels=list(map(labels, ROWS[70:])),
        settings=settings | changes,
    )


@pytest.mark.parametrize("several", [False, True])
def test_a_run_on_apple_silicon(toy, tiny_model, mps, capsys, several):
    def labels(row):
        return [row["label"], *["old"] * ("old" in row["text"])] if several else row["label"]

    classifier = fitted(tiny_model, labels)
    assert "on mps, fp32" in capsys.readouterr().err
    assert mps.arrivals > 100
    assert np.isfinite(classifier.predict_proba(["my cat"])).all()


def test_a_run_on_apple_silicon_with_little_memory(toy, tiny_model, mps, monkeypatch):
    def hidden(self, batch, real=Network.hidden):
        if len(batch.ids) > 100:
            raise RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GiB)")
        return real(self, batch)

    monkeypatch.setattr(Network, "hidden", hidden)
    assert fitted(tiny_model).metrics["rows"]["test"] == 20


@pytest.mark.parametrize(
    ("bf16", "capability", "precision"),
    [(True, (8, 0), "bf16"), (False, (7, 5), "fp16"), (False, (6, 1), "fp32")],
)
def test_cuda_comes_first_in_its_fastest_precision(mps, monkeypatch, bf16, capability, precision):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: bf16)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    with StandIn("cuda"):
        assert str(Runtime.choose()) == f"cuda, {precision}"


def test_the_cpu_can_be_forced(toy, tiny_model, mps, monkeypatch, capsys):
    monkeypatch.setenv("PET_DEVICE", "CPU")
    fitted(tiny_model)
    assert "on cpu" in capsys.readouterr().err
    assert mps.arrivals == 0


@pytest.mark.parametrize(("name", "told"), [("cuda", "does not work here"), ("tpu", "one of")])
def test_a_device_that_is_asked_for_must_work(monkeypatch, name, told):
    monkeypatch.setenv("PET_DEVICE", name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(pet.PetError, match=told):
        Runtime.choose()


def test_a_card_without_kernels_is_passed_over_with_a_note(toy, tiny_model, old_card, capsys):
    with StandIn("cuda", kernels=False):
        assert fitted(tiny_model).predict(["my cat"])[0] in ("fruit", "animal", "tool")
    assert capsys.readouterr().err.count("GPU does not work (CUDA error: no kernel image") == 1


def test_an_old_driver_is_named(monkeypatch):
    def too_old():
        warnings.warn("CUDA initialization: The NVIDIA driver is too old", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", too_old)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    Runtime.choose().report(SimpleNamespace(note=(notes := []).append))
    assert "driver is too old" in notes[0]


def test_in_fp16_every_step_updates_the_weights(toy, tiny_model, old_card, monkeypatch, capsys):
    optimizers, overflows = [], []

    class Counted(torch.optim.AdamW):
        def step(self, *arguments):
            overflows.append(bool(getattr(self, "found_inf", False)))
            if self not in optimizers:
                optimizers.append(self)
            return super().step(*arguments)

    monkeypatch.setattr(torch.optim, "AdamW", Counted)
    # This scale overflows on a tiny model as the default one does on a real model.
    monkeypatch.setattr(torch.amp, "GradScaler", partial(torch.amp.GradScaler, "cpu", 2.0**22))
    with StandIn("cuda"):
        monkeypatch.setattr(
            torch, "autocast", lambda _, *a, real=torch.autocast, **k: real("cpu", *a, **k)
        )
        fitted(tiny_model, **{"ipet.generations": 0, "supervised.steps": 4})
    assert "on cuda, fp16" in capsys.readouterr().err
    assert any(overflows)
    assert {max(int(x["step"]) for x in each.state.values()) for each in optimizers} == {4}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the warm process")
def test_a_stage_sees_none_of_the_warm_process_s_variables(tmp_path):
    stage = (
        "import os, stages.warm as warm; warm._LIBRARIES = ();"
        "warm.run(lambda: print(os.getppid(), os.environ.get('PYTORCH_NVML_BASED_CUDA_CHECK')))"
    )
    variables = os.environ | {"DVC_STAGE": "train", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", stage, "train"]
    parent, value = subprocess.check_output(command, cwd=tmp_path, env=variables).split()
    assert int(parent) != os.getpid()
    assert value == b"None"


def test_a_run_leaves_the_global_seed_alone(toy, tiny_model):
    before = torch.get_rng_state()
    fitted(tiny_model)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("name", ["t5", "gpt"])
def test_an_instruction_model_reads_on_apple_silicon(toy, tiny_model, generators, mps, name):
    classifier = fitted(tiny_model, **{"instruction.model": generators[name], "patterns": "none"})
    assert f"instruction {name} answer-0" in classifier.metrics["teacher"]["weights"]
