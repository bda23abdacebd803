"""Which members a run will have, known before any model loads."""

from pet.config.params import Params
from pet.config.patterns import Pattern, are_codes
from pet.steps.workspace import Workspace

MANY_LABELS = 20
"""Beyond this, a general pattern tells the labels apart far worse than an embedding does."""


def has_embeddings(workspace: Workspace, params: Params) -> bool:
    """A sentence encoder reads one text, and knows nothing of pairs or of a row's candidates."""
    return params.embedding.model != "none" and workspace.reads_one_text()


def candidates(workspace: Workspace, params: Params) -> tuple[list[Pattern], int]:
    """The patterns to choose from, and how many of them to keep."""
    patterns, embedded = workspace.patterns(), has_embeddings(workspace, params)
    if params.patterns == "none" and embedded:
        return [], 0
    if not patterns[0].general or params.patterns != "auto" or params.choose.patterns == "all":
        return patterns, len(patterns)
    if not embedded:  # Each needs another to teach it, and with no examples nothing can judge them.
        enough = max(2, params.choose.patterns) if workspace.examples("gold") else len(patterns)
        return patterns, min(enough, len(patterns))
    if len(patterns[0].words) > MANY_LABELS or not params.choose.patterns:
        return [], 0
    return patterns, min(params.choose.patterns, len(patterns))


def needs_words(pattern: Pattern, workspace: Workspace, params: Params) -> bool:
    """Whether its labels' words are codes, and examples of each label can show better ones."""
    if not (params.choose.words and pattern.answers == "words" and are_codes(pattern.words)):
        return False
    shown = {label for row in workspace.examples("gold") for label in row.own_labels}
    return shown == set(pattern.words)


def has_a_choice(workspace: Workspace, params: Params) -> bool:
    patterns, kept = candidates(workspace, params)
    return kept < len(patterns) or any(needs_words(each, workspace, params) for each in patterns)
