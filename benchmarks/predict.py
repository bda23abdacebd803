"""How fast saved classifiers start and predict, through Python and through `pet predict`.

    python -m benchmarks.predict TEXTS FOLDER [FOLDER ...] [--rows 2000]

TEXTS is a JSON Lines file with the classifiers' columns, and is repeated to give enough rows. A
FOLDER is a classifier's, or an export. The command's rate includes starting, and writing CSV. With
`--peer`, each rate is also given as a multiple of that many texts a second.
"""

import json
import tempfile
import warnings
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from timeit import timeit

import typer

from pet import Classifier

from .commands import timed

_COLUMNS = (
    *("Classifier", "MB", "Python, texts/s", "In fp32", "Same label", "One text, ms"),
    *("`pet predict`, texts/s", "Memory, MiB", "First answer, s"),
)
_EXACT_ROWS = 500
_COMMAND_SECONDS = 10


def _command(folder: Path, lines: list[str], count: int) -> tuple[float, float]:
    """Return the seconds and the memory that `pet predict` takes for so many rows."""
    with tempfile.TemporaryDirectory() as scratch:
        texts, out = Path(scratch, "texts.jsonl"), Path(scratch, "out.csv")
        texts.write_text("\n".join(islice(cycle(lines), count)), encoding="utf-8")
        cost = timed("pet", "predict", str(folder), str(texts), "-o", str(out))
    return cost.seconds, cost.memory_mib


def _measure(folder: Path, lines: list[str], count: int, peer: float | None) -> list[str]:
    def shown(rate: float) -> str:
        return f"{rate:.0f}" + (f" ({rate / peer:.0f}x)" if peer else "")

    rows = [json.loads(line) for line in islice(cycle(lines), count)]
    fast, exact, few = Classifier.load(folder), Classifier.load(folder, "fp32"), rows[:_EXACT_ROWS]
    same = [a == b for a, b in zip(fast.predict(few), exact.predict(few), strict=True)]
    rate = len(rows) / timeit(partial(fast.predict, rows), number=1)
    exact_rate = len(few) / timeit(partial(exact.predict, few), number=1)
    alone = median(timeit(partial(fast.predict, [row]), number=1) for row in rows[:100])
    many = int(rate * _COMMAND_SECONDS)
    seconds, memory = _command(folder, lines, many)
    first = median(_command(folder, lines, 1)[0] for _ in range(3))
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return [
        *(str(folder), f"{size / 1e6:.0f}", shown(rate), shown(exact_rate)),
        *(f"{sum(same) / len(same):.1%}", f"{1000 * alone:.1f}"),
        *(shown(many / seconds), f"{memory:.0f}", f"{first:.2f}"),
    ]


def main(texts: Path, folders: list[Path], rows: int = 2000, peer: float | None = None) -> None:
    warnings.filterwarnings("ignore", "Shortened")
    lines = [line for line in texts.read_text(encoding="utf-8").split("\n") if line]
    print(f"| {' | '.join(_COLUMNS)} |\n" + "|---" * len(_COLUMNS) + "|")
    for folder in folders:
        print(f"| {' | '.join(_measure(folder, lines, rows, peer))} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
