"""The stages as dvc.yaml declares them, and the ways of running them."""

import importlib
import socket
import sys
from functools import cache
from pathlib import Path

from pet.config.documents import read_yaml
from pet.config.task import Task
from pet.data.dataset import load_dataset
from support.toy import ROOT, Recorder


def step_module(stage):
    """The module that does the work of the stage with this name."""
    name = stage.partition("@")[0]
    shared = {"ipet": "train", "zero_shot": "baselines", "supervised": "baselines"}
    return importlib.import_module(f"pet.steps.{shared.get(name, name)}")


def run_step(name, workspace, params):
    """Run the step of the stage with this name, in this process."""
    module, arguments = step_module(name), (workspace, params, Recorder())
    if name == "prepare":
        module.run(load_dataset(Task.load(Path("tasks/toy.yaml")), Recorder()), *arguments)
    elif name == "train" or name.startswith("ipet"):
        module.run(int(name.partition("@")[2] or 0), *arguments)
    else:
        (getattr(module, "run", None) or getattr(module, name))(*arguments)


@cache
def declared_stages():
    """Each stage's name, the keys of its settings, and its `deps` and `outs`."""
    found = []
    for name, stage in read_yaml(ROOT / "dvc.yaml")["stages"].items():
        for key, item in stage.get("foreach", {"": ""}).items():
            body = stage.get("do", stage)
            paths = {
                role: [
                    p.replace("${key}", str(key)).replace("${item}", str(item))
                    for entry in body.get(role, [])
                    for p in ([entry] if isinstance(entry, str) else entry)
                ]
                for role in ("deps", "outs")
            }
            found.append((f"{name}@{key}".rstrip("@"), body["params"], paths))
    return found


def run_stages(workspace, params):
    """Run every stage's step in order, in this process."""
    for name, _, _ in declared_stages():
        run_step(name, workspace, params)


PET = Path(sys.executable).with_name("pet")


def closed_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]
