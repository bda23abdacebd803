"""Each kind of label space turns logits into probabilities and answers."""

import json
from itertools import compress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pet.data.label_space import Candidates, LabelSpace, MultiLabel
from pet.example import Example

LOGITS = arrays(float, st.tuples(st.integers(1, 5), st.just(3)), elements=st.integers(-9, 9))

KINDS_OF_SPACE = st.sampled_from([LabelSpace, MultiLabel, Candidates])

ROW = Example("", {}, candidates=["x", "y", "z"])


@given(KINDS_OF_SPACE, LOGITS, st.sampled_from([0, 0.4, 0.5, 0.9]))
def test_a_rows_answer_is_its_own_decision_whatever_the_other_rows(kind, logits, threshold):
    space = kind(["a", "b", "c"])
    probabilities = space.probabilities(logits)
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    assert not space.exclusive or probabilities.sum(axis=1) == pytest.approx(1)
    for own, decided in zip(logits, space.decide(probabilities, threshold), strict=True):
        prediction = space.prediction(ROW, space.probabilities(own[None])[0], threshold)
        assert json.loads(json.dumps(prediction)) == prediction
        chosen = list(compress(space.names(ROW), decided))
        assert all(prediction["probabilities"][name] >= threshold for name in chosen)
        if space.exclusive:
            assert [prediction["label"]] == (chosen or [None])
            assert not chosen or own[decided] == own.max() > own.min()
        else:
            assert sorted(prediction["label"]) == chosen


@given(st.lists(st.sets(st.sampled_from("abc")), max_size=5))
def test_a_set_of_labels_is_right_only_as_a_whole(sets):
    space, rows = MultiLabel(["a", "b", "c"]), [ROW.with_labels(own) for own in sets]
    truth = space.truth(rows)
    assert [set(compress("abc", own)) for own in truth] == sets
    assert space.correct(truth, rows).all()
    assert not space.correct(truth ^ [True, False, False], rows).any()
