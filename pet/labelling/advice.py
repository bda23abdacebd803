"""What a fit to the labels so far says: of each text, of each label, and of itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pet.arrays import MIN_ROWS_PER_LABEL, Floats
from pet.data.label_space import LabelSpace
from pet.data.splits import Splits
from pet.estimation.closed_form import Inputs, LinearRecipe, LinearTeacher, rows_of
from pet.estimation.cross_validation import cross_validate
from pet.estimation.posterior import Estimate, estimate
from pet.labelling.corpus import Corpus, Labelled
from pet.labelling.features import View
from pet.labelling.selection import CANDIDATES, Geometry, Reason, doubt, herd, suspects

FITTED_POOL = 2000
"""A fit takes this much of the pool, which is in random order, and then answers for all of it."""
RECENT = 20
"""The labels have settled if the last fifth of them, and at least this many, changed little."""
SETTLED = 0.03


@dataclass(frozen=True)
class Advice:
    """The texts to ask for next, and what to suggest for them."""

    queues: dict[Reason, list[str]] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    probabilities: dict[str, Floats] = field(default_factory=dict)
    """By each text's key. A labelled text's come from a fit that did not see it."""
    threshold: float = 0
    suspects: list[str] = field(default_factory=list)
    """The keys of the texts whose labels look wrong, worst first."""

    def likeliest(self, key: str) -> dict[str, float]:
        """Return each label's probability for a text, highest first, if the fit has read it."""
        if (own := self.probabilities.get(key)) is None:
            return {}
        return {self.labels[x]: float(own[x]) for x in np.argsort(-own, kind="stable")}

    def unchecked(self, now: Labelled) -> list[str]:
        """Return those of the suspects that still have a label which nobody has checked."""
        return [key for key in self.suspects if key in now.rows and key not in now.checked]

    def suggested(self, key: str, multi_label: bool) -> list[str]:
        """Return the labels that the fit would give a text."""
        ranked = self.likeliest(key)
        return [x for x in ranked if ranked[x] >= self.threshold] if multi_label else [*ranked][:1]


@dataclass(frozen=True)
class Progress:
    """How good the labels have made the fit."""

    labels: list[str]
    labelled: int
    estimate: Estimate
    recent: int = 0
    changed: float | None = None
    """The share of the pool whose answer the last `recent` labels changed."""
    settled: bool = False
    """Whether more labels seem to have stopped helping."""


class Fit:
    """The closed-form recipe on the labels so far, with the views that have been read."""

    def __init__(self, corpus: Corpus, now: Labelled, views: Sequence[View]) -> None:
        self._corpus = corpus
        self._now = now
        self._views = views
        self._open = [key for key in corpus.pool if key not in now.rows]
        self._pool_keys = (self._open or list(now.rows))[:FITTED_POOL]
        self._teacher: LinearTeacher | None = None
        if len(now.labels) > 1:
            self._splits = self._splits_of(len(now.rows))
            self._pool, self._labeled = self._inputs(self._pool_keys), self._inputs([*now.rows])
            self._recipe = LinearRecipe(self._pool, len(now.labels), corpus.params)
            self._teacher = self._recipe.fit(self._labeled, self._splits)

    def _splits_of(self, count: int) -> Splits:
        task, labels = self._corpus.task, self._now.labels
        known = not self._corpus.multi_label and set(labels) <= set(self._corpus.data.labels)
        return Splits(
            LabelSpace.of(task.row_schema, labels),
            task.row_schema,
            [],
            labeled=list(self._now.rows.values())[:count],
            unlabeled=[self._corpus.rows[key] for key in self._pool_keys],
            sampling=task.data.sampling,
            shares=task.class_prior(labels) if known and task.shares.keys() <= {*labels} else None,
        )

    def _inputs(self, keys: Sequence[str]) -> Inputs:
        return {view.name: view.inputs(keys, self._now.labels) for view in self._views}

    def _languages(self, keys: Sequence[str]) -> tuple[str, ...]:
        return tuple(self._corpus.rows[key].language for key in keys)

    def _probabilities(self, teacher: LinearTeacher, keys: Sequence[str]) -> Floats:
        blocks = (keys[start : start + FITTED_POOL] for start in range(0, len(keys), FITTED_POOL))
        logits = [teacher.logits(self._inputs(block), self._languages(block)) for block in blocks]
        return self._splits.space.probabilities(np.vstack(logits))

    def advice(self, count: int) -> Advice:
        """Return the advice, with up to `count` texts of each kind to ask for."""
        if not (teacher := self._teacher):
            return Advice(self._queues(None, count))
        now, space, keys = self._now, self._splits.space, list(self._now.rows)
        tables = [head.leave_one_out for head in teacher.heads.values()]
        held_out = space.probabilities(teacher.combiner.transform(tables, self._languages(keys)))
        probabilities = dict(zip(keys, held_out, strict=True))
        doubts = None
        if self._open:
            pool = self._probabilities(teacher, self._open)
            probabilities |= zip(self._open, pool, strict=True)
            doubts = doubt(pool, space.exclusive)
        # Without its only example, a label has nothing to be recognised by.
        targets = self._splits.targets
        alone = targets @ (targets.sum(axis=0) == 1)
        wrong = [keys[row] for row in suspects(held_out, targets) if not alone[row]]
        queues = self._queues(doubts, count)
        return Advice(queues, now.labels, probabilities, teacher.combiner.threshold, wrong)

    def _queues(self, doubts: Floats | None, count: int) -> dict[Reason, list[str]]:
        taken = self._now.closed | self._corpus.reserve.keys()
        free = np.flatnonzero([key not in taken for key in self._open])
        if not (len(free) and count):
            return {}

        def features(keys: Sequence[str]) -> Inputs:
            return {view.name: view.features(keys) for view in self._views}

        place = Geometry(own := features(self._pool_keys))
        pool = place(own)
        # A skipped text covers its neighbours too, or else the next best would be one of those.
        covered = (pool @ place(features(sorted(self._now.closed))).T).max(axis=1, initial=0)

        def picks(rows: Sequence[int], weights: Floats) -> list[str]:
            keys = [self._open[row] for row in rows]
            alike = place(features(keys)) @ pool.T
            found = herd(alike, covered, weights[list(rows)], weights[: len(pool)], count)
            return [keys[index] for index in found]

        far = np.argsort(covered[free[free < len(pool)]], kind="stable")
        novel = free[far[: 2 * CANDIDATES]] if len(far) else free[:CANDIDATES]
        queues: dict[Reason, list[str]] = {"novel": picks([*novel], np.ones(len(self._open)))}
        if doubts is not None:
            closest = free[np.argsort(-doubts[free], kind="stable")[:CANDIDATES]]
            queues["doubtful"] = picks([*closest], doubts)
        return queues

    def progress(self) -> Progress | None:
        """Cross-validate the fit, and compare it with one that lacks the most recent labels."""
        if not (teacher := self._teacher) or not self._now.rows:
            return None
        splits, labels, count = self._splits, self._now.labels, len(self._now.rows)
        found = cross_validate(self._labeled, self._pool, splits, self._corpus.params)
        figures = estimate(found, splits)
        recent = max(RECENT, count // 5)
        if count < 2 * recent or not self._open:
            return Progress(labels, count, figures)
        earlier = self._recipe.fit(
            rows_of(self._labeled, slice(count - recent)), self._splits_of(count - recent)
        )
        before, after = (
            splits.space.decide(self._probabilities(x, self._pool_keys), x.combiner.threshold)
            for x in (earlier, teacher)
        )
        changed = float((before != after).any(axis=1).mean())
        settled = changed < SETTLED and splits.targets.sum(axis=0).min() >= MIN_ROWS_PER_LABEL
        return Progress(labels, count, figures, recent, changed, bool(settled))
