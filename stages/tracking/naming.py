"""Naming a result by what tells it from the others."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from pet.config.params import Params, flatten, preset_names

from .origin import without_folders

Settings = dict[str, str]
"""A result's settings as MLflow stores them: dotted keys, and values as text."""

_DEFAULT, _MOST_NAMED = "quick", 3


@cache
def _preset(name: str) -> Settings:
    """Return a preset's settings, without the number of labelled rows, which every name gives."""
    values = flatten(
        Params.from_preset(name).model_dump(exclude={"task": True, "split": {"labeled"}})
    )
    return {key: str(value) for key, value in values.items()}


def _changes(settings: Settings, preset: str) -> list[str]:
    """Return the keys whose values are not the preset's."""
    return [key for key, value in _preset(preset).items() if settings.get(key, value) != value]


def varying(results: Sequence[Settings]) -> list[str]:
    """Return the settings that differ among the results, which are given with the latest first.

    Those that changed most recently come first.
    """
    keys = ["task", *_preset(_DEFAULT)]
    seen: Settings = {}
    found = [
        key
        for settings in results
        for key in keys
        if key in settings and seen.setdefault(key, settings[key]) != settings[key]
    ]
    return list(dict.fromkeys(found))


def run_name(settings: Settings, labeled: int, earlier: Sequence[Settings]) -> str:
    """Return a name such as `temperature=4.0, 40 labelled` or `classic, 10 labelled`.

    It gives the changes to the nearest preset, starting with those in which results differ.
    """
    preset = min([_DEFAULT, *preset_names()], key=lambda name: len(_changes(settings, name)))
    changed = _changes(settings, preset)
    telling = varying([settings, *earlier])
    # In a name that leaves changes out, a setting that is missing need not have the preset's value.
    complete = len(changed) <= _MOST_NAMED
    keys = [key for key in telling if key in changed or (key in settings and not complete)]
    keys = list(dict.fromkeys([*keys, *changed]))[:_MOST_NAMED]
    ends = Counter(key.rpartition(".")[2] for key in settings)
    parts = []
    for key in keys:
        end = key.rpartition(".")[2]
        short = end if ends[end] == 1 and end != "enabled" else key
        parts.append(f"{short}={without_folders(settings[key])[:60]}")
    if preset != _DEFAULT:
        parts.append(preset)
    if more := len(set(changed) - set(keys)):
        parts.append(f"+{more} more")
    return ", ".join([*(parts or ["defaults"]), f"{labeled} labelled"])
