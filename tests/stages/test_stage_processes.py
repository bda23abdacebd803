"""The two processes that stages leave behind can be turned off, and the commands start light."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from pet.stages import lock_guard
from support.toy import ROOT


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the warm process")
@pytest.mark.parametrize("switch", ["0", "1"])
def test_pet_warm_decides_whether_a_stage_runs_in_a_fork(switch):
    stage = (
        "import os, stages.warm as warm; warm._LIBRARIES = (); started = os.getpid();"
        "warm.run(lambda: print(os.getpid() != started))"
    )
    variables = os.environ | {"DVC_STAGE": "train", "PET_WARM": switch}
    command = [sys.executable, "-c", stage, "train"]
    forked = subprocess.check_output(command, cwd=ROOT, env=variables, text=True)
    assert forked == f"{switch == '1'}\n"


@pytest.mark.parametrize("switch", ["0", "1"])
def test_pet_lock_guard_decides_whether_a_stage_starts_the_guard(toy, monkeypatch, switch):
    started = []
    Path(".dvc/tmp").mkdir(parents=True)
    monkeypatch.setenv("DVC_STAGE", "train")
    monkeypatch.setenv("PET_LOCK_GUARD", switch)
    monkeypatch.setattr(subprocess, "Popen", lambda command, **_: started.append(command))
    lock_guard.guard_lock()
    assert len(started) == int(switch)


@pytest.mark.parametrize("line", ["exec {}", "{}; true", "sh -c '{}; true' | cat"])
def test_a_stage_finds_dvc_behind_any_shells(line):
    stage = f'{sys.executable} -c "from stages.process import dvc_pid; print(dvc_pid())"'
    options = {"cwd": ROOT, "env": os.environ | {"DVC_STAGE": "train"}, "shell": True}
    assert int(subprocess.check_output(line.format(stage), **options)) == os.getpid()


def test_the_command_line_and_the_steps_that_may_not_train_start_without_a_heavy_library():
    heavy = {"torch", "transformers", "mlflow", "scipy", "sklearn"}
    steps = "prepare, schedule, choose, train, merge, baselines, report"
    code = f"import sys, pet.stages.cli; print({heavy} & set(sys.modules))\n"
    code += f"from pet.steps import {steps}\n"
    code += f"print({heavy - {'scipy', 'sklearn'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n" * 2
