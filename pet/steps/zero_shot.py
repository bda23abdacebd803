"""A task's untrained patterns as a classifier, for `pet predict --zero-shot`."""

from math import log

from pet.classifier import Classifier
from pet.config.params import Params
from pet.data.dataset import Dataset
from pet.data.label_space import LabelSpace
from pet.data.splits import Splits, shuffled
from pet.ensemble.combiner import Combiner
from pet.members.base import Context
from pet.members.cloze import ClozeMember
from pet.members.ensemble import Ensemble
from pet.members.generation import output_of
from pet.members.runner import Runner
from pet.models.defaults import cloze_model
from pet.runtime.observer import Observer
from pet.steps.preflight import check_patterns

_BIAS_ROWS = 300


def zero_shot_classifier(data: Dataset, params: Params, observer: Observer) -> Classifier:
    """Merge the untrained patterns, less the bias that they show on the task's own texts.

    No row that is to be predicted takes part, so no answer depends on the other rows.
    """
    rows = shuffled(data.labeled + (data.unlabeled or []), params.seed)
    schema = data.task.row_schema
    patterns = data.task.spelt_like(rows, data.labels).resolve(data.labels, params.patterns)
    splits = Splits(LabelSpace.of(schema, data.labels), schema, [], unlabeled=rows[:_BIAS_ROWS])
    check_patterns(patterns, model := cloze_model(splits, params), splits.pool, params)
    context = Context(splits, params, observer, params.precision, model, patterns)
    members = list(ClozeMember.untrained(context))
    equal = [1 / len(members)] * len(members)
    combiner = Combiner(weights=equal, coefficients=equal)
    if rows:
        outputs = [output_of(Runner(member, context)) for member in members]
        combiner = Combiner.fit(outputs, splits, params.merge)
        if 0 < combiner.threshold < 1:  # After this shift, a label applies from a half.
            combiner = combiner.model_copy(update={"shift": log(1 / combiner.threshold - 1)})
    fields = dict.fromkeys(name for pattern in patterns for name in pattern.template.fields)
    ensemble = Ensemble(members, combiner, list(fields), params.max_length)
    return Classifier(ensemble, schema, data.labels, {}, 0 if splits.space.exclusive else 0.5)
