"""The accuracy benchmark's cases, and the rows that every method gets for each draw."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

Row = dict[str, Any]
POOL = 2000


@dataclass(frozen=True)
class Case:
    data: str
    each: int = 8
    """Labelled rows a label, unless `total` gives the number in all."""
    total: int | None = None
    pool: int = POOL
    test: int = 600
    task: str | None = None
    """A task file whose patterns and words are used; by default there are none."""
    question: str | None = None
    random: bool = False
    """Whether the labelled rows are a random sample. Otherwise they are drawn evenly."""
    shares: tuple[float, ...] = ()
    """Thins the pool and the test rows to these shares of the labels, in alphabetical order."""
    metric: str = "accuracy"


def _real(data: str, question: str, pool: int = 1000) -> Case:
    return Case(data, total=40, pool=pool, question=question, random=True, metric="macro_f1")


REAL = {
    "ade": _real("ade", "Does this sentence report an adverse effect of a drug?"),
    "counterfactual_40": _real(
        "amazon_counterfactual",
        "Does this sentence describe something that did not happen, such as a wish?",
    ),
    "atis": _real("atis", "What is this traveller asking about?"),
    "complaints": _real("complaints", "Is this tweet a complaint?"),
    "finance": _real("finance", "Is this news good or bad for the company's investors?"),
    "gnad": _real("gnad", "In welches Ressort gehört dieser Artikel?", pool=500),
}
"""Sets with their natural, uneven shares, of which 40 random rows are labelled."""
SIX = {
    "sst5": Case("sst5"),
    "sst2": Case("sst2"),
    "amazon_counterfactual": Case("amazon_counterfactual", metric="mcc"),
    "enron_spam": Case("enron_spam", pool=1000),
    "snips": Case("snips"),
    "banking77": Case("banking77"),
}
"""Sets with eight chosen examples a label, no patterns and no question."""
_NEWS = Case(
    "ag_news", test=1000, task="tasks/ag_news.yaml", question="What is this news article about?"
)
CASES = (
    REAL
    | SIX
    | {
        "ag_news_0": replace(_NEWS, total=0),
        "ag_news_10": replace(_NEWS, total=10),
        "ag_news_32": replace(_NEWS, total=32),
        "yelp_thinned": Case(
            "yelp_full",
            pool=500,
            test=300,
            question="How many stars does this review give?",
            shares=(0.05, 0.05, 0.1, 0.2, 0.6),
        ),
        "tnews": Case("tnews", each=16, test=2010, pool=1000, task="tasks/tnews.yaml"),
        "rte": Case("rte", total=32, pool=500, random=True, task="tasks/rte.yaml"),
        "boolq": Case("boolq", total=32, pool=500, test=400, random=True, task="tasks/boolq.yaml"),
        "go_emotions": Case("go_emotions", metric="macro_f1"),
    }
)


@dataclass(frozen=True)
class Draw:
    labels: list[str]
    gold: list[Row]
    pool: list[Row]
    """With their labels, which only a simulated annotator may read."""
    test: list[Row]


def text_of(row: Row) -> str:
    return " ".join(value for name, value in row.items() if name != "label")


def _labels(row: Row) -> list[str]:
    return row["label"] if isinstance(row["label"], list) else [row["label"]]


def _read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def _with_counts(rows: list[Row], counts: dict[str, int]) -> list[Row]:
    """The first rows that give each label its count."""
    found, left = [], Counter(counts)
    for row in rows:
        if any(left[label] > 0 for label in _labels(row)):
            found.append(row)
            left.subtract(_labels(row))
    return found


def draw(case: Case, root: Path, number: int, held_out: bool) -> Draw:
    """Draws differ in their labelled rows. With `held_out`, the test rows are training rows too.

    The files are in random order, so their first rows are a sample.
    """
    train = _read(root / case.data / "train.jsonl")
    labels = sorted({label for row in train for label in _labels(row)})
    span = 4 if case.shares else 1
    pool, rest = train[: span * case.pool], train[span * case.pool :]
    test = rest[-span * case.test :] if held_out else _read(root / case.data / "test.jsonl")
    rest = rest[: -len(test)] if held_out else rest
    if case.shares:
        shares = dict(zip(labels, case.shares, strict=True))
        pool, test = (
            _with_counts(rows, {label: round(size * share) for label, share in shares.items()})
            for rows, size in ((pool, case.pool), (test, case.test))
        )
    total = case.each * len(labels) if case.total is None else case.total
    shuffled = [rest[index] for index in np.random.default_rng(number).permutation(len(rest))]
    counts = Counter(labels[(number + index) % len(labels)] for index in range(total))
    labeled = shuffled[:total] if case.random else _with_counts(shuffled, counts)
    return Draw(labels, labeled, pool, test[: case.test])
