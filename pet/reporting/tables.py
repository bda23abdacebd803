"""Tables that the terminal, MLflow and the report all show. The first row is the header."""

from typing import Any

Table = list[list[str]]


def model_name(key: str) -> str:
    """Return the name that users see for a key of `comparison` in the metrics."""
    return "Zero-shot" if key == "zero_shot" else key.replace("_", " ").capitalize()


def points(entry: dict[str, float]) -> str:
    """Format a gain in accuracy and its interval, in percentage points."""
    gain, low, high = (100 * entry[key] for key in ("gain", "gain_low", "gain_high"))
    return f"{gain:+.1f} ({low:+.1f} to {high:+.1f})"


def comparison(metrics: dict[str, Any]) -> Table:
    """Tabulate the classifier against its baselines. Without test rows, the table is empty."""
    if not (compared := metrics.get("comparison")):
        return []
    header = ["Model", "Examples", "Accuracy", "95% interval", "Classifier's gain"]
    return [header] + [
        [
            model_name(key),
            str(entry["examples"]),
            f"{entry['accuracy']:.1%}",
            f"{100 * entry['low']:.1f} to {100 * entry['high']:.1f}",
            points(entry) if "gain" in entry else "",
        ]
        for key, entry in compared.items()
    ]


def verdict(metrics: dict[str, Any]) -> str:
    """Say in one sentence whether the classifier beats the best baseline."""
    compared, rows = metrics["comparison"], f"On {metrics['rows']['monitor']} test texts"
    if not (baselines := [key for key in ("zero_shot", "supervised") if key in compared]):
        return f"{rows}, with 95% intervals. No baseline was run."
    best = max(baselines, key=lambda key: compared[key]["accuracy"])
    entry, name = compared[best], f"the {model_name(best).lower()} baseline"
    if entry["gain_low"] > 0 or entry["gain_high"] < 0:
        told = f"{'beats' if entry['gain'] > 0 else 'trails'} {name} by more than chance explains"
    else:
        told = f"cannot be told from {name}"
    return f"{rows}, the classifier {told}: {points(entry)} points."
