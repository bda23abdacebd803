"""Each feature's time and memory through each interface, at the usual size and ten times it.

    python -m benchmarks.wide [--feature NAME]... [--interface NAME]... [--rows N]...

The first feature has the default models. For the others, the model is two narrow layers with random
weights and a small vocabulary, so that what shows is this project's own work around the network.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from time import perf_counter, sleep
from typing import Any

import numpy as np
import torch
import typer
from transformers import RobertaConfig, RobertaForMaskedLM

from pet.data.writing import write_predictions
from pet.models.checkpoint import quiet
from pet.runtime.files import write_json

from .cloze import seconds
from .commands import forget, options, project, timed
from .synthetic import ONE_TOKEN, demo_tokenizer, demo_words

_TASK, _DATA = "tasks/wide.yaml", Path("data/wide")
_TINY = dict.fromkeys(("model", "embedding.model", "distill.model"), "tiny")
_BLANKS = {"first": "{mask}: {text}", "last": "{text} It is about {mask}."}
_UNEVEN = {"order": "late order", "card": "lost credit card"}
_PYTHON = """\
import json, sys, pet
task, settings = json.load(open(sys.argv[1])), json.loads(sys.argv[2])
rows = {role: list(map(json.loads, open(path))) for role, path in task.pop("data").items()}
pet.fit(rows["labeled"], None, rows["unlabeled"], test=rows["test"], settings=settings, **task)
"""


@dataclass(frozen=True)
class Feature:
    patterns: dict[str, Any] = field(default_factory=_BLANKS.copy)
    verbalizer: dict[str, str] = field(default_factory=dict)
    settings: dict[str, object] = field(default_factory=dict)
    labels: int = 4
    words: int = 40
    real: bool = False
    """Whether the run takes the default models, and not the tiny one."""


FEATURES = {
    "default models": Feature({}, words=15, real=True),
    "one mask": Feature(),
    "several masks": Feature(verbalizer=_UNEVEN),
    "max_first": Feature(verbalizer=_UNEVEN, settings={"train.decoding": "max_first"}),
    "generation": Feature(
        {x: {"template": "{text}{sep}{mask}", "decoding": x} for x in ("constrained", "joint")},
        _UNEVEN,
    ),
    "pairs": Feature({"a": "{title}?{sep}{mask}, {text}", "b": "{title}{sep}{text} {mask}"}),
    "long texts": Feature(words=600),
    "150 labels": Feature(labels=150),
}
INTERFACES = ("python", "cli", "dvc", "commands")


def _write(feature: Feature, pool: int) -> list[dict[str, str]]:
    """Write the model, the task and its data, and return the pool."""
    tokenizer = demo_tokenizer()
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    sizes |= {"num_hidden_layers": 2, "vocab_size": len(tokenizer), "max_position_embeddings": 514}
    torch.manual_seed(0)
    with quiet():
        RobertaForMaskedLM(RobertaConfig.from_dict(sizes)).save_pretrained("tiny")
    tokenizer.save_pretrained("tiny")
    words = demo_words()
    short = (
        x for x in words if x.isalpha() and x.islower() and not tokenizer.tokenize(f" {x}")[1:]
    )
    names = list(dict.fromkeys([*ONE_TOKEN, *short]))
    rng = np.random.default_rng(0)
    made: dict[str, list[dict[str, str]]] = {}
    for role, count in (("labeled", 8 * feature.labels), ("unlabeled", pool), ("test", 200)):
        rows = made[role] = []
        for number in range(count):
            label = names[number % feature.labels]
            drawn = [words[x] for x in rng.integers(len(words), size=feature.words + 5)]
            row = {"title": " ".join(drawn[:5]), "text": " ".join([label, *drawn[5:]])}
            rows.append(row | ({} if role == "unlabeled" else {"label": label}))
        _DATA.mkdir(parents=True, exist_ok=True)
        (_DATA / f"{role}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    task = {"data": {role: f"{_DATA}/{role}.jsonl" for role in made}}
    write_json(Path(_TASK), task | {"patterns": feature.patterns, "verbalizer": feature.verbalizer})
    return made["unlabeled"]


def _served(rows: list[dict[str, str]]) -> str:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]

    def ask(records: list[dict[str, str]]) -> None:
        body = json.dumps({"dataframe_records": records}).encode()
        address, kind = f"http://127.0.0.1:{port}/invocations", "application/json"
        urllib.request.urlopen(urllib.request.Request(address, body, {"Content-Type": kind})).read()

    timed("pet", "register", "wide")
    command = f"mlflow models serve -m models:/wide/1 --env-manager local -p {port}".split()
    variables = {"PATH": f"{Path(sys.executable).parent}:/bin", "MLFLOW_DISABLE_TELEMETRY": "true"}
    silent = subprocess.DEVNULL
    with subprocess.Popen(
        command, env=os.environ | variables, stdout=silent, stderr=silent, process_group=0
    ) as server:
        try:
            start = perf_counter()
            while server.poll() is None:
                try:
                    ask(rows[:1])
                    break
                except urllib.error.URLError:
                    sleep(0.2)
            ready, one = perf_counter() - start, [seconds(lambda: ask(rows[:1])) for _ in range(30)]
            whole = seconds(lambda: ask(rows))
        finally:
            os.killpg(server.pid, signal.SIGTERM)
    return f"ready in {ready:.0f} s, one text in {1000 * median(one):.0f} ms, all in {whole:.1f} s"


def _commands(pool: list[dict[str, str]]) -> dict[str, object]:
    """What a user does around a finished `dvc repro`."""
    found: dict[str, object] = {"check": timed("pet", "check", _TASK)}
    found |= {name: timed("pet", name) for name in ("report", "suggest")}
    for kind in ("csv", "jsonl", "xlsx"):
        answer = {"label": "", "probabilities": {}}
        write_predictions(Path(f"in.{kind}"), ((row, answer) for row in pool), False)
        files = f"in.{kind}", "-o", f"out.{kind}"
        found[f"predict, {kind}"] = timed("pet", "predict", "outputs/classifier", *files)
    return found | {"serving": _served(pool)}


def measure(feature: Feature, rows: int, interfaces: list[str]) -> dict[str, Any]:
    """Return what a feature costs through each interface, with a pool of so many rows."""
    found: dict[str, Any] = {}
    with project():
        pool = _write(feature, rows)
        settings = {"split.unlabeled": "all"} | ({} if feature.real else _TINY) | feature.settings
        if "python" in interfaces:
            found["python"] = timed("python", "-P", "-c", _PYTHON, _TASK, json.dumps(settings))
        if "cli" in interfaces:
            forget()
            found["cli"] = timed("pet", "fit", _TASK, "--out=fitted", *options(settings))
        if {"dvc", "commands"} & set(interfaces):
            forget()
            timed("pet", "use", "wide", *options(settings))
            found["dvc"] = timed("dvc", "repro")
        return found | (_commands(pool) if "commands" in interfaces else {})


def main(
    feature: list[str] | None = None,
    interface: list[str] | None = None,
    rows: list[int] | None = None,
) -> None:
    sizes = rows or [2000, 20_000]
    print(f"| Feature | Through | {' | '.join(f'Pool of {size:,}' for size in sizes)} |")
    print("|---" * (len(sizes) + 2) + "|")
    for name in feature or FEATURES:
        found = [measure(FEATURES[name], size, interface or [*INTERFACES]) for size in sizes]
        for way in found[0]:
            print(f"| {name} | {way} | {' | '.join(str(x[way]) for x in found)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
