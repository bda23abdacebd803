"""Words and a tokenizer from the demo's texts, for benchmarks that download nothing."""

import csv
from pathlib import Path
from typing import Any

from transformers import RobertaTokenizer

ONE_TOKEN = ("order", "account", "card", "app")


def _tickets() -> list[str]:
    with (Path(__file__).parents[1] / "data/demo/tickets.csv").open(encoding="utf-8") as file:
        return [row["text"] for row in csv.DictReader(file)]


def demo_words() -> list[str]:
    """Return the words of the demo's texts, in order."""
    return " ".join(_tickets()).split()


def demo_tokenizer() -> Any:
    """Train a tokenizer of RoBERTa's kind on the demo's texts."""
    return RobertaTokenizer().train_new_from_iterator(_tickets(), 50265, show_progress=False)
