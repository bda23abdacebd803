"""The whole recipe on stored features, with a linear head for every member.

It weighs the members, estimates the class prior and runs iPET with the pipeline's own code, but
trains no network. That makes it quick enough to cross-validate.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pet.arrays import Floats, Ints, standardized
from pet.config.choices import Sampling
from pet.config.params import Params
from pet.config.schema import Schema
from pet.data.label_space import LabelSpace
from pet.data.splits import Splits
from pet.ensemble.combiner import Combiner
from pet.ensemble.ipet import generation_sizes
from pet.ensemble.outputs import MemberOutput
from pet.ensemble.pseudo_labels import PseudoLabeler, SelfTraining
from pet.example import Example, Origin
from pet.training.ridge import HeadFit, LinearHead

Inputs = Mapping[str, Floats]
"""Each member's [rows, features + labels]: its features, followed by its zero-shot scores."""


def rows_of(inputs: Inputs, rows: Ints | slice) -> Inputs:
    """Return each member's inputs for some of the rows."""
    return {name: own[rows] for name, own in inputs.items()}


def blank_splits(
    targets: Floats,
    pool: int,
    multi_label: bool = False,
    sampling: Sampling = "auto",
    shares: list[float] | None = None,
    origins: Sequence[Origin] = (),
) -> Splits:
    """Return splits without texts, for [labelled, labels] targets and a pool of this size."""
    schema, blank = Schema(fields=[], multi_label=multi_label), Example("", {})
    labeled = [
        replace(blank, labels=list(map(str, np.flatnonzero(row))), origin=origin)
        for row, origin in zip(targets, origins or [blank.origin] * len(targets), strict=True)
    ]
    space = LabelSpace.of(schema, list(map(str, range(targets.shape[1]))))
    return Splits(space, schema, [], labeled, [blank] * pool, [], sampling, shares)


@dataclass(frozen=True)
class LinearTeacher:
    """The last generation's heads, and their calibrated combiner."""

    heads: Mapping[str, HeadFit]
    combiner: Combiner
    random_sample: float | None
    """The probability that the labelled rows are a random sample, if the combiner judged it."""

    def logits(self, inputs: Inputs, languages: Sequence[str] = ()) -> Floats:
        """Return [rows, labels]. Only a task with several languages needs each row's."""
        tables = [head.logits(inputs[name]) for name, head in self.heads.items()]
        return self.combiner.transform(tables, languages)


class LinearRecipe:
    """Fits teachers to any labelled rows, with one pool."""

    def __init__(
        self, pool: Inputs, labels: int, params: Params, sizes: Sequence[int] | None = None
    ) -> None:
        """`sizes` are those of generations 1, 2 and so on. By default, they follow the settings."""
        self._sizes = sizes
        self._pool = pool
        self._params = params
        self._heads = {name: LinearHead(inputs, labels) for name, inputs in pool.items()}

    def fit(self, labeled: Inputs, splits: Splits) -> LinearTeacher:
        """Return the teacher for the inputs of `splits.labeled`."""
        params, count = self._params, len(splits.labeled)
        heads = {x: head.fit(labeled[x], splits.targets, count) for x, head in self._heads.items()}
        outputs = [
            MemberOutput(name, 0, {"pool": said}, standardized(head.leave_one_out, said))
            for name, head in heads.items()
            for said in [head.logits(self._pool[name])]
        ]
        combiner = first = Combiner.fit(outputs, splits, params.merge)
        state = SelfTraining(first=first)
        sizes = generation_sizes(count, params.ipet) if self._sizes is None else self._sizes
        # A lone member has nobody to teach it.
        for number, size in enumerate(sizes if len(heads) > 1 else [], 1):
            labeler = PseudoLabeler(number, size, outputs, state, splits, params)
            if (state := labeler.outlook()).stopped:
                break
            heads = {x: self._taught(x, labeled[x], labeler((x, 0)), splits) for x in heads}
            outputs = [
                replace(x, logits={"pool": heads[x.group].logits(self._pool[x.group])})
                for x in outputs
            ]
            combiner = Combiner.fit(outputs, splits, params.merge, first)
        return LinearTeacher(heads, combiner.calibrated(outputs, splits), first.random_sample)

    def _taught(
        self, name: str, labeled: Floats, added: Mapping[int, list[int]], splits: Splits
    ) -> HeadFit:
        inputs = np.vstack([labeled, self._pool[name][list(added)]])
        targets = np.vstack([splits.targets, splits.space.indicators([*added.values()])])
        return self._heads[name].fit(inputs, targets, len(labeled))
