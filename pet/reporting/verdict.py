"""The verdict on a classifier: usable, in need of more labels, or no better than guessing."""

from typing import Any

from pet.estimation.cross_validation import MIN_SCORED
from pet.estimation.posterior import Estimate, Interval

USABLE = 0.7
"""A usable classifier's accuracy is surely above this, and its macro-F1 probably is."""
ROWS_PER_LABEL = 10
"""Chosen examples tend to be clear ones, so fewer than this for each label prove nothing."""
_ALL_LABELS = "A text counts as right only if all its labels are."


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
    if not found.shares:
        grade, verdict, more = "unknown", "Add a test file to learn how good this classifier is.", 0
    elif accuracy is None or majority is None:
        grade = "unknown"
        verdict = f"Label about {more} more texts to learn how good this classifier is."
    elif _is_usable(found, accuracy, majority, labeled):
        grade, verdict, more = "usable", "This classifier is usable.", 0
    elif accuracy.low <= majority and not _beats_chance(macro_f1, found.shares):
        grade = "guessing"
        verdict = f"This classifier may be no better than guessing: label about {more} more texts."
    else:
        grade = "label_more"
        verdict = f"Label about {more} more texts before you rely on this classifier."
    return {"grade": grade, "verdict": verdict, "label_more": more}


def _is_usable(found: Estimate, accuracy: Interval, majority: float, labeled: int) -> bool:
    if found.chosen and labeled < ROWS_PER_LABEL * len(found.shares):
        return False
    macro_f1 = found.macro_f1 or accuracy
    if found.multi_label:  # Its accuracy asks for every label at once, so it falls as they grow.
        return macro_f1.low > USABLE and _beats_chance(macro_f1, found.shares)
    return accuracy.low > max(USABLE, majority) and macro_f1.value >= USABLE


def _beats_chance(macro_f1: Interval | None, shares: list[Interval]) -> bool:
    """Answers that ignore the text, and follow the shares, have each label's share as its F1."""
    return macro_f1 is not None and macro_f1.low > sum(x.value for x in shares) / len(shares)


def verdict_of(metrics: dict[str, Any]) -> dict[str, Any]:
    """Judge a run as `judge` does: by its test rows if it has any, and else by its estimate."""
    labeled = metrics["rows"]["labeled"]
    if metrics["accuracy"] is None:
        return dict(metrics.get("estimate") or judge(Estimate([]), labeled))
    accuracy = Interval(metrics["accuracy"], metrics["accuracy_low"], metrics["accuracy_high"])
    # Test rows give macro-F1 no interval of its own, so it borrows the accuracy's margins.
    macro_f1 = None
    if metrics["macro_f1"] is not None:
        macro_f1 = Interval(*(x + metrics["macro_f1"] - accuracy.value for x in accuracy))
    labels = max(len(metrics.get("f1", {})), 2)
    even = [Interval(1 / labels, 0, 1)] * labels
    majority = metrics["baselines"]["majority"]["accuracy"]
    found = Estimate(even, accuracy, macro_f1, majority=majority, multi_label="micro_f1" in metrics)
    return judge(found, labeled)


def span(low: float, high: float) -> str:
    """Format an interval in whole percent."""
    return f"{low:.0%} to {high:.0%}"


def evidence(metrics: dict[str, Any]) -> list[str]:
    """Say in sentences how good the classifier is, and how that is known."""
    if metrics["accuracy"] is not None:
        return _measured(metrics)
    found = metrics.get("estimate", {})
    if found.get("accuracy") is None:
        why = "the run has no test rows, and this kind of task has no estimate without them"
        if metrics.get("shares"):
            why = f"that takes at least {MIN_SCORED} labelled rows that can stand for all the texts"
        return [f"The classifier's accuracy is unknown, because {why}."]
    baselines = f"Always giving the commonest answer would get {found['majority']:.0%} right"
    if found["probe"] is not None:
        baselines += f", and a simple classifier (an embedding probe) {found['probe']:.0%}"
    told = [
        f"The classifier is right on about {found['accuracy']:.0%} of the texts (probably "
        f"{span(found['accuracy_low'], found['accuracy_high'])}), as estimated from "
        f"{found['rows']:,} labelled rows.",
        f"Its macro-F1, which counts every label equally, is about {found['macro_f1']:.0%} "
        f"({span(found['macro_f1_low'], found['macro_f1_high'])}).",
        f"{baselines}.",
    ]
    if found["multi_label"]:
        told.insert(1, _ALL_LABELS)
    if found["chosen"]:
        told.append(
            "These rows look chosen rather than drawn at random. If they are clearer cases than "
            "most, the estimate is too high."
        )
    return told


def _measured(metrics: dict[str, Any]) -> list[str]:
    rows, majority = metrics["rows"], metrics["baselines"]["majority"]["accuracy"]
    told = [
        f"The classifier is right on {metrics['accuracy']:.1%} of {rows['test']:,} test texts "
        f"(probably {span(metrics['accuracy_low'], metrics['accuracy_high'])} of all texts), "
        f"after learning from {rows['labeled']:,} labelled ones."
    ]
    if "micro_f1" in metrics:
        told.append(_ALL_LABELS)
    if metrics["macro_f1"] is not None:
        told.append(
            f"Its macro-F1, which counts every label equally, is {metrics['macro_f1']:.1%}."
        )
    others = {"micro-F1": metrics.get("micro_f1")} | metrics.get("task_metrics", {})
    told += [
        f"Its {name} is {score:.1%}."
        for name, score in others.items()
        if score is not None and name not in ("accuracy", "macro_f1")
    ]
    return [*told, f"Always giving the commonest answer would get {majority:.0%} right."]
