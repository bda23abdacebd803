"""Whether a precision target holds, and which texts are refused as unfamiliar.

    python -m benchmarks.abstention DATA STORE

STORE holds the features that `benchmarks.offline` keeps. The teacher of that bench stands in for
the classifier, and each draw labels 40 random rows. All texts are rows of training files.
"""

import warnings
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import typer

from pet.arrays import softmax
from pet.config.params import Params
from pet.estimation.closed_form import LinearRecipe
from pet.example import Example
from pet.inference.familiarity import Familiarity
from pet.inference.precision import precision_curve, threshold_for_target
from pet.models.checkpoint import Checkpoint
from pet.models.defaults import CHINESE_CLOZE, ENCODERS, MULTILINGUAL

from .cases import Case, draw
from .designs import trial

_TARGETS = (0.9, 0.95)
_TRIED_ROWS = 500
_POOLS = (10, 50, 1000)
_ENGLISH = ("ade", "ag_news", "atis", "banking77", "complaints", "finance", "sst2", "yelp_full")
_MODELS = dict.fromkeys(_ENGLISH, ENCODERS[0]) | {"gnad": MULTILINGUAL, "tnews": CHINESE_CLOZE}


def _targets(path: Path, draws: int) -> list[str]:
    """Return, for each target, the share of right answers and the share of answered texts."""
    inputs, params = dict(np.load(path)), Params.from_preset("quick")
    truth, right, answered = inputs.pop("truth"), [], []
    for seed in range(draws):
        labeled, pool, splits, answers = trial(inputs, truth, "random:40", seed)
        recipe = LinearRecipe(pool, len(splits.space.labels), params)
        logits = recipe.fit(labeled, splits).logits(pool)
        curve = precision_curve(logits[:_TRIED_ROWS], logits[:_TRIED_ROWS], splits.space, 0)
        thresholds = [threshold_for_target(curve, target) for target in _TARGETS]
        answered.append(softmax(logits).max(axis=1)[:, None] >= thresholds)
        right.append(logits.argmax(axis=1) == answers)
    correct = np.concatenate(right)
    return [f"{correct[x].mean():.1%} of {x.mean():.0%}" for x in np.concatenate(answered).T]


def _refusals(data: Path, name: str, model: str) -> list[str]:
    """Return, for each size of pool, the refused shares of real texts and of random letters."""
    rows = draw(Case(name, total=0, pool=2000, test=1), data, 0, held_out=True).pool
    real = [Example("", {k: str(v) for k, v in row.items() if k != "label"}) for row in rows]
    rng, encoder = np.random.default_rng(0), Checkpoint(model, "model").encoder(128)
    texts = [
        " ".join(
            "".join(rng.choice([*ascii_lowercase], size)) for size in rng.integers(3, 9, count)
        )
        for count in rng.integers(1, 6, 200)
    ]
    new, junk = real[len(real) // 2 :], [Example("", {"text": text}) for text in texts]
    return [
        " / ".join(f"{1 - found.accepts(x, encoder).mean():.1%}" for x in (new, junk))
        for found in (Familiarity.of(real[: min(size, len(real) // 2)], encoder) for size in _POOLS)
    ]


def main(data: Path, store: Path, draws: int = 6) -> None:
    warnings.filterwarnings("ignore", "Even its surest")
    print(f"| Right, of answered | {' | '.join(map(str, _TARGETS))} |\n" + "|---" * 3 + "|")
    for path in sorted(store.glob("*.npz")):
        print(f"| {path.stem} | {' | '.join(_targets(path, draws))} |", flush=True)
    print(f"\n| Refused: real / random | {' | '.join(map(str, _POOLS))} |\n" + "|---" * 4 + "|")
    for name, model in _MODELS.items():
        print(f"| {name} | {' | '.join(_refusals(data, name, model))} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
