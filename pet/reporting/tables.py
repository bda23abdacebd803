"""Tables that the terminal, MLflow and the report all show. The first row is the header."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from pet.reporting.verdict import span
from pet.runtime.observer import Result

Table = list[list[str]]


_MODELS = {
    "classifier": "The classifier",
    "zero_shot": "Zero-shot baseline",
    "supervised": "Supervised baseline",
}
_MEMBERS = {
    "embedding ": "Sentence embeddings from {}",
    "instruction ": "Instruction model {} state",
    "weak labels ": "Weak labels in column {}",
    "common words": "Common words",
}


def model_name(key: str) -> str:
    """Return the name that users see for a key of `comparison` in the metrics."""
    return _MODELS.get(key, key.replace("_", " ").capitalize())


def member_titles(result: Result) -> dict[str, str]:
    """Return what users see for each group of members: its pattern, or what it reads."""
    titles = {}
    for name in result.metrics["teacher"]["weights"]:
        group = name.rpartition("-")[0]
        own = (x.settings for x in result.trainings if x.name.endswith(f", {name}"))
        kind = next((start for start in _MEMBERS if group.startswith(start)), None)
        if pattern := next(own, {}).get("pattern"):
            titles[group] = f"Pattern “{pattern}”"
        else:
            titles[group] = _MEMBERS[kind].format(group.removeprefix(kind)) if kind else group
    return titles


def by_group(values: dict[str, float]) -> dict[str, list[float]]:
    """Gather the figures of members that differ only in their seed."""
    groups = defaultdict(list)
    for name, value in values.items():
        groups[name.rpartition("-")[0]].append(value)
    return groups


def members(result: Result) -> Table:
    """Tabulate the weight of each member in the teacher, and its accuracy alone."""
    teacher, generations = result.metrics["teacher"], result.metrics["generations"]
    tested = generations[str(teacher["generation"])].get("members")
    alone = by_group(tested or generations["0"].get("out_of_fold", {}))
    weights, titles = by_group(teacher["weights"]), member_titles(result)
    return [["Member", "Weight", "Accuracy alone"]] + [
        [titles[x], f"{sum(weights[x]):.0%}", f"{fmean(alone[x]):.0%}" if x in alone else "unknown"]
        for x in sorted(weights, key=lambda group: -sum(weights[group]))
    ]


def label_scores(metrics: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return each label's `share` and `f1` as far as they are known, the commonest label first."""
    shares, measured = metrics.get("shares", {}), metrics.get("f1", {})
    f1 = {label: {"f1": score} for label, score in measured.items()}
    f1 = f1 or metrics.get("estimate", {}).get("f1", {})
    labels = sorted(shares | f1, key=lambda label: -shares.get(label, {}).get("share", 0))
    return {label: {"share": shares.get(label), "f1": f1.get(label)} for label in labels}


def by_label(metrics: dict[str, Any]) -> Table:
    """Tabulate `label_scores`. With candidates in place of labels, the table is empty."""

    def cell(entry: dict[str, float] | None, name: str) -> str:
        if not entry:
            return "unknown"
        bounds = f" ({span(entry['low'], entry['high'])})" if "low" in entry else ""
        return f"{entry[name]:.0%}{bounds}"

    rows = [
        [label, cell(each["share"], "share"), cell(each["f1"], "f1")]
        for label, each in label_scores(metrics).items()
    ]
    return rows and [["Label", "Share of the texts", "Score (F1)"], *rows]


def by_label_key(metrics: dict[str, Any]) -> str:
    """Explain the columns of `by_label`."""
    told = (
        "A label's score is 100% if the classifier finds all its texts and no others. Each range "
        "holds the true figure about nine times in ten."
    )
    if not metrics["rows"]["labeled"]:
        told += " With no labelled rows, the shares are only a guess, unless the task gives them."
    return told


def points(entry: dict[str, float], sign: int = 1) -> str:
    """Format a gain in accuracy and its interval in percentage points, or with -1 the reverse."""
    low, high = sorted(100 * sign * entry[key] for key in ("gain_low", "gain_high"))
    return f"{100 * sign * entry['gain']:+z.1f} ({low:+z.0f} to {high:+z.0f})"


def comparison(metrics: dict[str, Any]) -> Table:
    """Tabulate the classifier against its baselines. Without test rows, the table is empty."""
    if not (compared := metrics.get("comparison")):
        return []
    header = ["Model", "Examples", "Accuracy (95% range)", "Difference in points"]
    return [header] + [
        [
            model_name(key),
            str(entry["examples"]),
            f"{entry['accuracy']:.1%} ({100 * entry['low']:.0f} to {100 * entry['high']:.0f})",
            points(entry, -1) if "gain" in entry else "",
        ]
        for key, entry in sorted(compared.items(), key=lambda item: item[0] != "classifier")
    ]


def verdict(metrics: dict[str, Any]) -> str:
    """Say in one sentence whether the classifier beats the best baseline."""
    compared, rows = metrics["comparison"], f"On {metrics['rows']['monitor']} test texts"
    if not (baselines := [key for key in ("zero_shot", "supervised") if key in compared]):
        return f"{rows}, no baseline was run to compare the classifier with."
    best = max(baselines, key=lambda key: compared[key]["accuracy"])
    entry, name = compared[best], f"the {model_name(best).lower()}"
    if entry["gain_low"] > 0 or entry["gain_high"] < 0:
        told = f"{'beats' if entry['gain'] > 0 else 'trails'} {name} by more than chance explains"
    else:
        told = f"cannot be told from {name}"
    return f"{rows}, the classifier {told}: {points(entry)} points."
