"""Dividing the user's rows into labelled examples, the unlabelled pool and the test set."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, chain, zip_longest
from typing import Literal

from pet.arrays import Floats
from pet.config.choices import Sampling
from pet.config.params import Split
from pet.config.schema import Schema
from pet.data.label_space import LabelSpace
from pet.errors import PetError
from pet.example import Example, Origin

Role = Literal["labeled", "pool", "monitor"]
ROLES: tuple[Role, ...] = ("labeled", "pool", "monitor")


@dataclass(frozen=True)
class Splits:
    """All the rows that training may see, in memory. No test label is among them."""

    space: LabelSpace
    schema: Schema
    segments: list[list[str]]
    """The fields that a sequence classifier reads, as one text or as a pair."""
    labeled: list[Example] = field(default_factory=list)
    unlabeled: list[Example] = field(default_factory=list)
    monitor: list[Example] = field(default_factory=list)
    """Test texts without their labels, which members score so that they can be evaluated."""
    sampling: Sampling = "auto"
    """Whether the labelled rows are a random sample of the texts, or were chosen."""
    shares: list[float] | None = None
    """Each label's share of the texts, if the user knows it."""

    @cached_property
    def pool(self) -> list[Example]:
        """The unlabelled texts, or where there are none the labelled ones, in random order."""
        return self.unlabeled or [row.unlabeled() for row in self.labeled]

    @cached_property
    def whole_pool(self) -> tuple[list[Example], list[int]]:
        """The pool as it was before any answer, and the places in it of the rows of `pool`.

        No answer changes these texts or their order, so what a model made of them stays cached.
        """
        rows = list(self.pool)
        taken = {row.pool_index: row for row in self.labeled if row.pool_index is not None}
        for index in sorted(taken) if self.unlabeled else ():
            rows.insert(index, taken[index])
        places = [index for index, row in enumerate(rows) if row.pool_index is None]
        return rows, places if self.unlabeled else list(range(len(rows)))

    @cached_property
    def origins(self) -> list[Origin]:
        """How each labelled row came to be labelled. `sampling` describes those of the `data`."""
        return [row.origin for row in self.labeled]

    @cached_property
    def targets(self) -> Floats:
        """The labelled rows' labels, as [labelled, labels] of zeros and ones."""
        return self.space.targets(self.labeled)

    def rows(self, role: Role) -> list[Example]:
        """Return the rows that have this role."""
        return {"labeled": self.labeled, "pool": self.pool, "monitor": self.monitor}[role]

    def languages(self, role: Role) -> list[str]:
        """Return each row's language, which is empty in a task without languages."""
        return [row.language for row in self.rows(role)]


@dataclass(frozen=True)
class Draw:
    """The rows that `split` drew for each set, and what the user should know about them."""

    labeled: list[Example]
    unlabeled: list[Example]
    test: list[Example]
    notes: list[str]


def shuffled(rows: Iterable[Example], seed: int) -> list[Example]:
    """Order rows by a hash of their text, so sorting a file or removing a row moves no other."""
    salt = str(seed).encode()
    return sorted(rows, key=lambda row: hashlib.blake2b(salt + row.identity).digest()[:8])


def at_most(rows: list[Example], limit: int | Literal["all"]) -> list[Example]:
    """Return the first `limit` rows."""
    return rows if limit == "all" else rows[:limit]


def whole_groups(
    rows: list[Example], limit: int | Literal["all"], group_by: Sequence[str]
) -> list[Example]:
    """Return as many of the first groups as fit into `limit` rows, without dividing any."""
    if not group_by:
        return at_most(rows, limit)
    groups: dict[tuple[str, ...], list[Example]] = defaultdict(list)
    for row in rows:
        groups[row.group(group_by)].append(row)
    ends = accumulate(map(len, groups.values()))
    fitting = (
        g for g, end in zip(groups.values(), ends, strict=True) if limit == "all" or end <= limit
    )
    return list(chain(*fitting))


def _unique(rows: list[Example], taken: set[bytes]) -> list[Example]:
    first: dict[bytes, Example] = {}
    for row in rows:
        first.setdefault(row.identity, row)
    return [row for identity, row in first.items() if identity not in taken]


def _evenly(rows: list[Example], labels: list[str]) -> list[Example]:
    """Order the rows in rounds of one for each label, so that every prefix is balanced."""
    by_label: dict[str | None, list[Example]] = defaultdict(list)
    counts = Counter(label for row in rows for label in row.own_labels)
    for row in rows:  # A row with several labels stands for the rarest.
        by_label[min(row.own_labels, key=counts.__getitem__, default=None)].append(row)
    rounds = zip_longest(*(by_label[label] for label in [*labels, None]))
    return [row for group in rounds for row in group if row]


def _refuse_conflicts(gold: list[Example], labeled: list[Example]) -> None:
    drawn = {row.identity: row for row in gold}
    for row in labeled:
        if (twin := drawn.get(row.identity)) and twin.label != row.label:
            raise PetError(
                f"Rows {twin.line} and {row.line} of the labelled file hold the same text, as "
                f"{twin.label!r} and as {row.label!r}. Keep one. A text with several labels "
                "lists them in one row, in a multi-label task (data.multi_label)."
            )


def split(
    labeled: list[Example],
    unlabeled: list[Example] | None,
    test: list[Example] | None,
    labels: list[str],
    sizes: Split,
    seed: int,
    group_by: Sequence[str] = (),
    reviewed: Sequence[Example] = (),
) -> Draw:
    """Draw the three sets, with no text in two of them.

    `unlabeled` and `test` are None where the task names no such file. They then come from the
    labelled rows that were not drawn; if both do, the test set gets at most half. The `reviewed`
    rows join the gold ones, however many of those are drawn.
    """
    notes = []
    held_out = {row.identity for row in test or []}
    if leaks := [row for row in labeled + (unlabeled or []) if row.identity in held_out]:
        notes.append(
            f"Left out of training: {len(leaks)} row(s) whose text is also in the test file "
            f"(the first is {leaks[0].id})."
        )
    usable = shuffled(_unique(labeled, held_out), seed)
    if sizes.labeled != "all" and sizes.labeled > len(usable) + len(reviewed):
        raise PetError(
            f"split.labeled is {sizes.labeled}, but the data has only {len(usable)} usable "
            "labelled rows. Lower it, or set it to all."
        )
    listed = any(row.answers for row in usable)  # Places in a list are no classes to balance.
    gold = at_most(usable if listed else _evenly(usable, labels), sizes.labeled)
    _refuse_conflicts(gold, labeled)
    drawn = {row.id for row in gold}
    rest = [row for row in usable if row.id not in drawn]
    offered = len(labeled) + len(unlabeled or []) - len(leaks) - len(usable)

    if test is None:
        if group_by and rest and sizes.test:
            raise PetError(
                "Test rows drawn from the labelled file would divide the groups of data.group_by "
                "between training and testing. Give data.test, or set split.test to 0."
            )
        test = at_most(rest[::-1][: len(rest) // 2] if unlabeled is None else rest, sizes.test)
        held_out = {row.identity for row in test}
        if test:
            notes.append(f"The test set is {len(test)} labelled rows that were not drawn.")
    else:
        test = whole_groups(shuffled(test, seed), sizes.test, group_by)
    taken = held_out | {row.identity for row in gold}
    pool = _unique(rest if unlabeled is None else unlabeled, taken)
    if repeats := offered - (0 if unlabeled is None else len(pool)):
        notes.append(f"Left out of training: {repeats} row(s) that repeat another row's text.")
    # Answered rows keep their places in the draw, so that an answer brings in no other text.
    added = [row for row in reviewed if row.identity not in held_out]
    pool += [row for row in added if row.origin != "data"]
    sample = at_most(shuffled(pool, seed), sizes.unlabeled)
    if len(sample) < len(pool):
        notes.append(f"The pool is {len(sample)} of {len(pool)} texts (split.unlabeled).")
    places = {row.identity: index for index, row in enumerate(sample) if row.reviewed}
    gold += [replace(row, pool_index=places.get(row.identity)) for row in added]
    pool = [row.unlabeled() for row in sample if not row.reviewed]
    # With no pool the labelled rows serve as one, and a pool's first rows must stand for all.
    return Draw(gold if pool else shuffled(gold, seed), pool, test, notes)
