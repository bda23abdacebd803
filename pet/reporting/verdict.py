"""The verdict on a classifier: usable, in need of more labels, or no better than guessing."""

from typing import Any

from pet.estimation.cross_validation import MIN_SCORED
from pet.estimation.posterior import Estimate, Interval

USABLE = 0.7
"""A usable classifier's accuracy is surely above this, and its macro-F1 probably is."""
ROWS_PER_LABEL = 10
"""With fewer examples than this for each label, more are always asked for."""


def labels_to_add(labeled: int, labels: int) -> int:
    """Return a round number. A learning curve rises about equally with each doubling."""
    wanted = max(labeled, ROWS_PER_LABEL * labels - labeled, 2 * MIN_SCORED)
    return int(round(wanted, -1 if wanted < 100 else 1 - len(str(wanted))))


def judge(found: Estimate, labeled: int) -> dict[str, Any]:
    """Return the `grade`, the `verdict` as one sentence, and how many rows to `label_more`.

    The grade is `usable`, `label_more`, `guessing` or `unknown`.
    """
    accuracy, macro_f1, majority = found.accuracy, found.macro_f1, found.majority
    more = labels_to_add(labeled, len(found.shares))
    if accuracy is None or majority is None:
        grade, verdict = "unknown", f"Label about {more} more texts to learn how good it is."
    elif accuracy.low > max(USABLE, majority) and (macro_f1 or accuracy).value >= USABLE:
        grade, verdict, more = "usable", "This classifier is usable.", 0
    elif accuracy.low <= majority and not _beats_chance(macro_f1, found.shares):
        grade = "guessing"
        verdict = "This classifier may be no better than guessing, so do not use it yet."
    else:
        grade = "label_more"
        verdict = f"Label about {more} more texts before you rely on this classifier."
    return {"grade": grade, "verdict": verdict, "label_more": more}


def _beats_chance(macro_f1: Interval | None, shares: list[Interval]) -> bool:
    """Answers that ignore the text, and follow the shares, have each label's share as its F1."""
    return macro_f1 is not None and macro_f1.low > sum(x.value for x in shares) / len(shares)
