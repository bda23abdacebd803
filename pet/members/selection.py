"""Choosing patterns, label words and alpha, by trials on rows that are not test rows."""

from collections import Counter
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch

from pet.arrays import Floats, softmax, standardized
from pet.config.params import Merge
from pet.config.patterns import Pattern
from pet.ensemble.combiner import Combiner
from pet.ensemble.ipet import surest
from pet.ensemble.outputs import MemberOutput
from pet.ensemble.stacking import ensemble_weights
from pet.errors import PetError, listing
from pet.example import Example
from pet.members.base import Context
from pet.members.cloze import ClozeMember
from pet.members.generation import build_members, fits_of, linear_members, train_members
from pet.members.runner import Runner
from pet.members.specs import needs_words
from pet.models.batch import Batch
from pet.models.frozen import with_frozen
from pet.runtime.executor import LOCAL
from pet.runtime.observer import Observer, Training
from pet.text.petal import best_words
from pet.text.tokens import BLOCK, flat
from pet.training.ridge import LinearHead

_ROWS = 64
"""Labelled rows in a trial, and as many from the pool, unless that is under four a label."""
_ROWS_A_LABEL, _SURE_SHARE = 4, 0.5
_TRIAL_POOL = 4 * BLOCK
_LEAST_WEIGHT = 0.2
"""A pattern needs this part of the weight that each member would have if all were equal."""


class _Untracked(Observer):
    """Shows progress but tracks no training, for members that are part of no generation."""

    def __init__(self, shown: Observer) -> None:
        self.progress = shown.progress  # type: ignore[method-assign]


def _log_likelihood_gain(logits: Floats, targets: Floats) -> float:
    """Return how much better than chance standardized logits predict the labels, at best."""
    gains = (
        np.vdot(targets, np.log(softmax(factor * logits) * targets.shape[1] + 1e-12))
        for factor in (0, 0.25, 0.5, 1, 1.5, 2, 3, 4)
    )
    return float(max(gains))


def _trial_rows(context: Context) -> list[Example]:
    """Return a few labelled rows of each label, and a few that the linear members are sure of."""
    splits, labels = context.splits, context.splits.space.labels
    each = max(_ROWS_A_LABEL, _ROWS // len(labels))
    rows = {
        row.id: row
        for label in labels
        for row in [row for row in splits.labeled if label in row.own_labels][:each]
    }
    context = replace(context, observer=_Untracked(context.observer))
    outputs = [output for output, _ in train_members(fits_of(linear_members(context), context))]
    if splits.unlabeled and any(np.ptp(x.logits["pool"], axis=0).any() for x in outputs):
        settings = Merge(reduction="evidence", debias=True)
        logits = Combiner.fit(outputs, splits, settings).logits(outputs, "pool", splits)
        # These are not the very surest, which any pattern would get right.
        first = logits[: round(each * len(labels) / _SURE_SHARE)]
        for index, label in surest(softmax(first), np.full(len(labels), each)).items():
            row = splits.pool[index]
            rows[row.id] = replace(row, label=labels[label])
    return list(rows.values())


@torch.no_grad()
def _search_words(member: ClozeMember, context: Context) -> dict[str, list[str]] | None:
    """Return words for each label by PETAL, or None if the vocabulary has too few whole words."""
    splits, encoder = context.splits, member.encoder.encoder
    examples = [(tokens,) for tokens in member.encoder.with_one_mask(splits.labeled)]
    title = "Searching for label words"
    inputs = flat(with_frozen(examples, member.backbone, context.observer, title))
    network = member.backbone.network
    sums = np.zeros((len(splits.space.labels), network.model.config.vocab_size))
    for group in network.groups([len(tokens) for tokens in inputs]):
        logits = network.word_logits(Batch([inputs[i] for i in group], network.runtime.device))
        log_odds = logits.softmax(-1).logit(1e-12).clamp_max(16)
        sums += splits.targets[group].T @ log_odds.cpu().numpy()

    def spelt(token: int) -> str:
        return str(encoder.tokenizer.decode([token]).strip())

    def usable(token: int) -> bool:
        """Accept a whole word, which is that one token again when it is written in the blank."""
        word = spelt(token)
        if not word.isalpha() or (word.isascii() and len(word) < 2):
            return False
        return [each for each, _, _ in encoder.tokenize_words([word])[0]] == [token]

    found = best_words(sums, splits.targets.sum(axis=0), usable, context.params.choose.words)
    words = [list(map(spelt, tokens)) for tokens in found]
    return dict(zip(splits.space.labels, words, strict=True)) if all(found) else None


def select_patterns(context: Context, kept: int) -> list[Pattern]:
    """Return the `kept` patterns whose blank best predicts held-out labels, with their words."""
    patterns, rows = context.patterns, _trial_rows(context)
    splits = replace(context.splits, labeled=rows, unlabeled=[])
    trial = replace(context, splits=splits, executor=LOCAL, pretrained={})
    gains, words = {}, {}
    for member in ClozeMember.untrained(trial):
        if kept < len(patterns) and rows:
            # What the label words say counts as much as what the blank could learn to say.
            runner = Runner(member, trial)
            said = runner.logits("labeled")
            tables = standardized(said, said), runner.out_of_fold_logits
            gains[member.name] = sum(_log_likelihood_gain(x, splits.targets) for x in tables)
        if needs_words(member.pattern, context.splits, context.params):
            words[member.name] = _search_words(member, trial)
    chosen = sorted(patterns, key=lambda pattern: -gains.get(pattern.name, 0))[:kept]
    if gains:
        context.observer.note(
            f"Chose the pattern(s) {listing(each.name for each in chosen)} from {listing(gains)}, "
            f"by how well each predicts the labels of {len(rows)} texts."
        )
    result = []
    for pattern in (each for each in patterns if each in chosen):
        if found := words.get(pattern.name):
            pattern = replace(pattern, words=found, languages={}, searched=True)
            shown = "; ".join(f"{x}: {' '.join(own[:3])}" for x, own in [*found.items()][:10])
            context.observer.note(f"Found words for the pattern {pattern.name} ({shown}).")
        result.append(pattern)
    return result


def drop_weightless(context: Context) -> list[Pattern]:
    """Return the patterns less those that would have next to no weight, judged on a sample.

    The sample is the labelled rows and the pool's first block, so the run needs all that is read
    here anyway. A linear head on its blank stands in for each pattern. The best one always stays,
    with another to teach it if the run has no other member.
    """
    whole = context.splits
    sample = replace(context, splits=replace(whole, unlabeled=whole.pool[:BLOCK], monitor=[]))
    outputs = []
    for member in chain(linear_members(sample), ClozeMember.untrained(sample)):
        runner = Runner(member, sample)
        pool, labeled = runner.head_inputs("pool"), runner.head_inputs("labeled")
        head = LinearHead(pool, len(whole.space.labels)).fit(labeled, whole.targets, len(labeled))
        outputs.append(
            MemberOutput(member.name, 0, {"pool": head.logits(pool)}, head.out_of_fold(pool))
        )
    names = [output.group for output in outputs]
    weights = dict(zip(names, ensemble_weights(outputs, whole.targets), strict=True))
    ranked = sorted(context.patterns, key=lambda pattern: -weights[pattern.name])
    least, spared = _LEAST_WEIGHT / len(weights), 1 if len(weights) > len(ranked) else 2
    dropped = [x.name for x in ranked[spared:] if weights[x.name] < least]
    if dropped:
        context.observer.note(
            f"Left out the pattern(s) {listing(dropped)}, which had next to no weight on a sample "
            "of the texts. To train them anyway, list the patterns in the setting patterns."
        )
    return [pattern for pattern in context.patterns if pattern.name not in dropped]


def halves(labeled: list[Example]) -> tuple[list[Example], list[Example]]:
    """Deal each label's examples in turn to a half that trains and a half that validates."""
    parts: tuple[list[Example], list[Example]] = [], []
    seen: Counter[str | None] = Counter()
    for row in filter(lambda row: row.own_labels, labeled):
        parts[seen[row.label] % 2].append(row)
        seen[row.label] += 1
    if not parts[1]:
        raise PetError(
            "train.alpha is a list, but no label has two examples, so none can be held out to "
            "choose with. Give one number, or label more texts."
        )
    return parts


def select_alpha(context: Context, alphas: list[float]) -> tuple[dict[str, Any], list[Training]]:
    """Train on half the labelled rows with each alpha, and judge the run's own merge on the rest.

    The most accurate ensemble wins, and of those the one with the least loss. This returns the
    choice with each trial's scores, and the records of the trainings.
    """
    training, held_out = halves(context.splits.labeled)
    pool, space = context.splits.pool[:_TRIAL_POOL], context.splits.space
    splits = replace(context.splits, labeled=training, unlabeled=pool, monitor=held_out)
    trials: dict[float, dict[str, float]] = {}
    records: dict[str, Training] = {}
    for alpha in alphas:  # The seed is the same for all, so that only alpha differs.
        trial = replace(context, splits=splits, alpha=alpha)
        fits = fits_of(build_members(trial), trial, title=f"trial of alpha {alpha}")
        outputs = [output for output, _ in train_members(fits)]
        combiner = Combiner.fit(outputs, splits, context.params.merge)
        logits = combiner.logits(outputs, "monitor", splits)
        right = (softmax(logits) * space.truth(held_out)).sum(axis=1)
        loss = float(-np.log(right.clip(1e-12)).mean())
        trials[alpha] = {"accuracy": space.top_accuracy(logits, held_out), "loss": loss}
        records |= {x.training.fingerprint: x.training for x in outputs if x.training}
    best = max(trials, key=lambda alpha: (trials[alpha]["accuracy"], -trials[alpha]["loss"]))
    scores = ", ".join(f"{alpha}: {each['accuracy']:.1%}" for alpha, each in trials.items())
    context.observer.note(f"Chose alpha {best} on held-out labelled examples ({scores}).")
    choice = {"chosen": best, "trials": {str(alpha): each for alpha, each in trials.items()}}
    return choice, list(records.values())
