"""Which cloze members a run will have, known before any model loads."""

from collections.abc import Sequence

from pet.config.params import Params
from pet.config.patterns import Pattern, are_codes
from pet.data.splits import Splits
from pet.models.defaults import MANY_LABELS
from pet.text.tokens import BLOCK


def candidate_patterns(
    patterns: Sequence[Pattern], splits: Splits, params: Params, embeds: bool, asks: bool
) -> tuple[list[Pattern], int]:
    """Return the patterns to choose from, and how many of them to keep.

    The run `embeds` if it has a sentence encoder, and `asks` if it has an instruction model.
    """
    if params.patterns == "none" and (embeds or asks):
        return [], 0
    wanted = params.choose.patterns
    if not patterns[0].general or params.patterns != "auto" or wanted == "all":
        return list(patterns), len(patterns)
    if wanted == "auto":
        # It adds nothing to an encoder and an instruction model, unless it can find better words.
        wanted = 0 if embeds and asks and not are_codes(patterns[0].words) else 1
    if not (embeds or asks):
        # Each needs another to teach it, and with no examples nothing can judge them.
        enough = max(2, wanted) if splits.labeled else len(patterns)
        return list(patterns), min(enough, len(patterns))
    if len(splits.space.labels) > MANY_LABELS or not wanted:
        return [], 0
    return list(patterns), min(wanted, len(patterns))


def needs_words(pattern: Pattern, splits: Splits, params: Params) -> bool:
    """Return whether its words are codes, and examples of each label can show better ones."""
    if not (params.choose.words and pattern.answers == "words" and are_codes(pattern.words)):
        return False
    return bool(splits.targets.any(axis=0).all())


def samples_patterns(patterns: Sequence[Pattern], splits: Splits, params: Params) -> bool:
    """Return whether a pattern may be dropped after it has read the pool's first block.

    The settings must not ask for each pattern, and most of the pool must then be unread.
    """
    free = params.patterns == "auto" and len(patterns) > 1 and not patterns[0].general
    weighed = params.merge.reduction == "evidence" and splits.space.has_classes
    return free and weighed and bool(splits.labeled) and len(splits.unlabeled) > 2 * BLOCK


def alphas(params: Params) -> list[float]:
    """Return the distinct values of `train.alpha`."""
    alpha = params.train.alpha
    return list(dict.fromkeys(alpha)) if isinstance(alpha, list) else [alpha]


def pretrained_models(patterns: Sequence[Pattern], model: str, params: Params) -> list[str]:
    """Return the models whose pretraining is continued."""
    own = [pattern.model for pattern in patterns if pattern.model]
    return list(dict.fromkeys([model, *own])) if params.pretrain.enabled else []
