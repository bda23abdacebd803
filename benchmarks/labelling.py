"""What `pet label` gains over random labels, and how long its user waits.

    python -m benchmarks.labelling simulate STORE [--draws 12] [--unnamed]
    python -m benchmarks.labelling speed [--pool 2000 --pool 20000] [--task tasks/demo.yaml]

`simulate` needs the STORE of `benchmarks.offline`, which holds rows of training files. The true
labels answer for the user on three fifths of a set, and the whole recipe is scored on the rest.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Thread
from typing import Annotated, Any
from urllib.request import Request, urlopen

import numpy as np
import typer
from sklearn.metrics import f1_score

from pet.arrays import Floats, Ints
from pet.config.params import Params
from pet.config.task import Task
from pet.data.answers import Answer
from pet.data.dataset import Dataset
from pet.estimation.closed_form import LinearRecipe, blank_splits, rows_of
from pet.example import Example, Origin
from pet.labelling.advice import Fit
from pet.labelling.background import QUEUED, Background
from pet.labelling.corpus import Corpus, Labelled
from pet.labelling.features import View
from pet.labelling.session import Session, questions
from pet.runtime.observer import Observer
from stages.labelling.server import application, listen, server_for

app = typer.Typer(add_completion=False)
LABELS = 60
REFIT_EVERY = 4
"""The page refits after every answer. This does so less often, to save time."""
FIRST_SEED = 200
"""The selection rule and the estimate's weights were chosen on draws with lower seeds."""


def _corpus(rows: Ints, labels: list[str], seed: int) -> Corpus:
    """Return a corpus whose texts are the rows' numbers."""
    task = Task().with_general_patterns({"only": "{text} {mask}"})
    pool = [Example(f"unlabeled:{row}", {"text": str(row)}) for row in rows]
    params = Params.from_preset("quick", {"seed": seed, "split.unlabeled": "all"})
    return Corpus(Dataset(task, labels, [], pool, None), params)


def _keys(count: int) -> list[str]:
    return [Example("", {"text": str(row)}).key for row in range(count)]


@dataclass(frozen=True)
class Simulation:
    """One draw from one set."""

    inputs: dict[str, Floats]
    truth: Ints
    pool: Ints
    held_out: Ints

    def loop(self, seed: int, named: bool) -> tuple[Labelled, Fit]:
        labels, keys = list(map(str, range(self.truth.max() + 1))), _keys(len(self.truth))
        corpus = _corpus(self.pool, labels if named else [], seed)
        views = [View(name, labels, keys, x) for name, x in self.inputs.items() if name != "cloze"]
        answers: list[Answer] = []
        while True:
            fit = Fit(corpus, now := corpus.labelled(answers), views)
            if len(answers) >= LABELS:
                return now, fit
            for asked in islice(questions(corpus, now, fit.advice(REFIT_EVERY)), REFIT_EVERY):
                label = str(self.truth[corpus.rows[asked.key].line])
                answers.append(corpus.answer(now, asked.key, [label], asked.origin))

    def decisions(self, rows: Ints, origins: list[Origin], quick: bool = False) -> Ints:
        """Return the held-out rows' answers by the whole recipe, or by the page's `quick` part."""
        inputs = {name: x for name, x in self.inputs.items() if not (quick and name == "cloze")}
        rest, labels = self.pool[~np.isin(self.pool, rows)], self.truth.max() + 1
        splits = blank_splits(np.eye(labels)[self.truth[rows]], len(rest), origins=origins)
        params = Params.from_preset("quick", {"ipet.generations": 0} if quick else {})
        recipe = LinearRecipe(rows_of(inputs, rest), labels, params)
        teacher = recipe.fit(rows_of(inputs, rows), splits)
        return np.asarray(teacher.logits(rows_of(inputs, self.held_out)).argmax(axis=1))

    def figures(self, seed: int, named: bool) -> dict[str, float]:
        now, fit = self.loop(seed, named)
        rows, truth = np.array([row.line for row in now.rows.values()]), self.truth[self.held_out]
        found = {
            "Labels found": len(set(self.truth[rows])),
            "Found at random": len(set(self.truth[self.pool[:LABELS]])),
        }
        if not named:
            return {name: float(count) for name, count in found.items()}
        decided = {
            f"{size} random": self.decisions(self.pool[:size], ["data"] * size)
            for size in (LABELS, 2 * LABELS)
        }
        origins = [row.origin for row in now.rows.values()]
        decided["Loop"] = self.decisions(rows, origins)
        scores = {name: f1_score(truth, x, average="macro") for name, x in decided.items()}
        progress = fit.progress()
        assert progress
        assert progress.estimate.accuracy
        value, low, high = progress.estimate.accuracy
        accuracy = float((decided["Loop"] == truth).mean())
        own = float((self.decisions(rows, origins, quick=True) == truth).mean())
        shares = np.bincount(self.truth) / len(self.truth)
        held = [x.low <= y <= x.high for x, y in zip(progress.estimate.shares, shares, strict=True)]
        scores |= {
            "Loop's lead": scores["Loop"] - scores[f"{2 * LABELS} random"],
            "Holds the quick model": low <= own <= high,
            "Holds the recipe": low <= accuracy <= high,
            "Overstates the recipe": accuracy < low,
            "Its width": high - low,
            "Its bias": value - accuracy,
            "Shares held": np.mean(held),
        }
        return {name: 100 * float(score) for name, score in scores.items()}


@app.command()
def simulate(
    store: Path,
    draws: int = 12,
    unnamed: Annotated[bool, typer.Option(help="Start with no label, and count them.")] = False,
    case: Annotated[list[str] | None, typer.Option(help="By default, all stored.")] = None,
) -> None:
    """Print macro-F1 from random labels and from the loop, and how honest the estimate is."""
    table: dict[str, Floats] = {}
    for path in sorted(x for x in store.glob("*.npz") if not case or x.stem in case):
        inputs = dict(np.load(path))
        truth, runs = inputs.pop("truth"), []
        for seed in range(FIRST_SEED, FIRST_SEED + draws):
            order = np.random.default_rng(seed).permutation(len(truth))
            draw = Simulation(inputs, truth, *np.split(order, [len(order) * 3 // 5]))
            runs.append(draw.figures(seed, not unnamed))
        if not table:
            print(f"| Set | {' | '.join(runs[0])} |\n" + "|---" * (len(runs[0]) + 1) + "|")
        table[path.stem] = np.array([[*run.values()] for run in runs])
        _print_row(path.stem, table[path.stem].mean(axis=0))
    each = np.array([*table.values()])
    _print_row("Mean", each.mean(axis=(0, 1)))
    _print_row(
        "Its standard error", np.sqrt(each.var(axis=1, ddof=1).sum(axis=0) / draws) / len(each)
    )


def _print_row(name: str, values: Floats) -> None:
    print(f"| {name} | {' | '.join(f'{value:.1f}' for value in values)} |", flush=True)


def _call(link: str, path: str, body: object = None) -> Any:
    address, _, token = link.partition("/?token=")
    headers = {"X-Token": token, "Content-Type": "application/json"}
    content = json.dumps(body).encode() if body else None
    with urlopen(Request(f"{address}/api/{path}", content, headers)) as reply:
        return json.load(reply)


def _wait_for(ready: Callable[[], object]) -> float:
    start = time.perf_counter()
    while not ready():
        time.sleep(0.01)
    return time.perf_counter() - start


def _waits(size: int, count: int) -> tuple[list[float], list[float]]:
    """Return the seconds for each answer during a refit, and until a refit has given its advice.

    The features are random, and as wide as those of the default recipe for English.
    """
    rng, labels = np.random.default_rng(0), list(map(str, range(count)))
    truth, keys = rng.integers(count, size=size), _keys(size)
    views = {}
    for name, width in {"words": 500, "embedding": 384, "answer": 768, "text": 768}.items():
        centres = rng.normal(0, 0.15, (count, width + count)).astype(np.float32)
        values = centres[truth] + rng.standard_normal((size, width + count), np.float32)
        views[name] = View(name, labels, keys, values)
    with tempfile.TemporaryDirectory(dir=".") as folder, listen(0) as listening:
        session = Session(_corpus(np.arange(size), labels, 0), Path(folder, "answers.jsonl"))
        background = Background(session, Observer())
        background.views = views
        server = server_for(application(background, "speed", "", "token"))
        (thread := Thread(target=server.run, args=[[listening]])).start()
        link = f"http://127.0.0.1:{listening.getsockname()[1]}/?token=token"
        answers, refits, card = [], [], _call(link, "state")["card"]

        def is_new(old: object) -> bool:
            return session.advice is not old

        def is_measured(labelled: int) -> bool:
            return labelled in background.history

        with background.running(read=False):
            for number in range(110):
                label = str(truth[session.corpus.rows[card["id"]].line])
                body = {"id": card["id"], "labels": [label], "origin": card["origin"]}
                before, start = session.advice, time.perf_counter()
                card = _call(link, "answer", body)["card"]
                answers.append(time.perf_counter() - start)
                # The first hundred answers come so fast that a refit is always running.
                if number > 100:
                    refits.append(_wait_for(partial(is_new, before)))
                if number < 100:
                    time.sleep(0.05)
                else:
                    _wait_for(partial(is_measured, number + 1))
        server.should_exit = True
        thread.join()
    return answers, refits


def _start_up(task: Path) -> None:
    """Time a real start with an empty cache, and the page's replies while the models load."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "pet.stages", "label", str(task), "--port=0"]
        start, environment = time.perf_counter(), os.environ | {"PET_CACHE_DIR": cache}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as page:
            assert page.stdout
            link = page.stdout.readline().split()[-1]
            state, replies = _call(link, "state"), []
            print(f"First text after {time.perf_counter() - start:.1f} s.")
            _wait_for(lambda: _call(link, "state")["labels"][0]["share"])
            print(f"First fit after {time.perf_counter() - start:.1f} s.")
            while state["reading"] and time.perf_counter() - start < 30:
                asked = time.perf_counter()
                state = _call(link, "state")
                replies.append(time.perf_counter() - asked)
                time.sleep(0.2)
            print(f"Slowest reply while models read: {1000 * max(replies, default=0):.0f} ms.")
            page.terminate()


@app.command()
def speed(
    pool: Annotated[list[int] | None, typer.Option(help="By default, 2,000 and 20,000.")] = None,
    labels: int = 7,
    task: Annotated[Path, typer.Option(help="The task that is started.")] = Path("tasks/demo.yaml"),
) -> None:
    """Print how long the first text, the next text and a refit take."""
    _start_up(task)
    print(f"| Pool | Next text, median | Slowest | Refit with {QUEUED} picks, median | Slowest |")
    print("|---" * 5 + "|")
    for size in pool or [2000, 20_000]:
        times = (f(x) for x in _waits(size, labels) for f in (np.median, np.max))
        print(f"| {size:,} | {' | '.join(f'{1000 * x:,.0f} ms' for x in times)} |", flush=True)


if __name__ == "__main__":
    app()
