"""Which cloze members a run will have, known before any model loads."""

from collections.abc import Sequence

from pet.config.params import Params
from pet.config.patterns import Pattern, are_codes
from pet.data.splits import Splits
from pet.models.defaults import MANY_LABELS


def candidate_patterns(
    patterns: Sequence[Pattern], splits: Splits, params: Params, has_others: bool
) -> tuple[list[Pattern], int]:
    """Return the patterns to choose from, and how many of them to keep.

    `has_others` says whether the run has members of another kind.
    """
    if params.patterns == "none" and has_others:
        return [], 0
    if not patterns[0].general or params.patterns != "auto" or params.choose.patterns == "all":
        return list(patterns), len(patterns)
    if not has_others:
        # Each needs another to teach it, and with no examples nothing can judge them.
        enough = max(2, params.choose.patterns) if splits.labeled else len(patterns)
        return list(patterns), min(enough, len(patterns))
    if len(splits.space.labels) > MANY_LABELS or not params.choose.patterns:
        return [], 0
    return list(patterns), min(params.choose.patterns, len(patterns))


def needs_words(pattern: Pattern, splits: Splits, params: Params) -> bool:
    """Return whether its words are codes, and examples of each label can show better ones."""
    if not (params.choose.words and pattern.answers == "words" and are_codes(pattern.words)):
        return False
    return bool(splits.targets.any(axis=0).all())


def alphas(params: Params) -> list[float]:
    """Return the distinct values of `train.alpha`."""
    alpha = params.train.alpha
    return list(dict.fromkeys(alpha)) if isinstance(alpha, list) else [alpha]


def pretrained_models(patterns: Sequence[Pattern], model: str, params: Params) -> list[str]:
    """Return the models whose pretraining is continued."""
    own = [pattern.model for pattern in patterns if pattern.model]
    return list(dict.fromkeys([model, *own])) if params.pretrain.enabled else []
