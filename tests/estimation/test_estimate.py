"""The estimate from labelled rows alone, on features whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pet.config.params import Params
from pet.estimation.closed_form import LinearRecipe, blank_splits, rows_of
from pet.estimation.cross_validation import MIN_SCORED, cross_validate
from pet.estimation.posterior import estimate
from pet.reporting.verdict import judge

PARAMS = Params.from_preset("quick", {"ipet.generations": 1})


def problem(labeled, signal, shares=(0.6, 0.3, 0.1), seed=0, pool=300, **options):
    """Return the labelled rows' inputs, the pool's, the splits and the pool's labels."""
    rng, labels = np.random.default_rng(seed), len(shares)
    truth = rng.choice(labels, labeled + pool, p=shares)
    targets, inputs = np.eye(labels)[truth], {}
    for name in "ab":
        features = signal * targets @ np.eye(labels, 20) + rng.normal(size=(len(truth), 20))
        inputs[name] = np.pad(features, [(0, 0), (0, labels)])
    parts = rows_of(inputs, slice(labeled)), rows_of(inputs, slice(labeled, None))
    return *parts, blank_splits(targets[:labeled], pool, **options), truth[labeled:]


def holds(interval, truth):
    return interval.low <= truth <= interval.high


def test_a_rows_own_label_has_no_effect_on_its_answer(monkeypatch):
    labeled, pool, splits, _ = problem(30, 1.5)
    folds = [np.arange(6), np.arange(6, 12)]
    monkeypatch.setattr("pet.estimation.cross_validation._folds", lambda *_: folds)
    targets = splits.targets.copy()
    targets[0] = np.roll(targets[0], 1)
    before, after = (
        cross_validate(labeled, pool, each, PARAMS).probabilities
        for each in (splits, blank_splits(targets, len(splits.pool)))
    )
    np.testing.assert_array_equal(before[:6], after[:6])
    assert not np.allclose(before[6:], after[6:])


def test_the_intervals_mostly_hold_the_truth():
    held = []
    for seed in range(12):
        labeled, pool, splits, truth = problem(40, 1.5, seed=seed)
        answers = LinearRecipe(pool, 3, PARAMS).fit(labeled, splits).logits(pool).argmax(axis=1)
        found = estimate(cross_validate(labeled, pool, splits, PARAMS), splits)
        assert found.accuracy.high - found.accuracy.low < 0.3
        shares = map(holds, found.shares, np.bincount(truth) / len(truth))
        held.append([holds(found.accuracy, np.mean(answers == truth)), *shares])
    assert np.mean(held) >= 0.75


@pytest.mark.parametrize(("signal", "grade"), [(0, "guessing"), (1.2, "label_more"), (4, "usable")])
def test_the_verdict_follows_what_there_is_to_learn(signal, grade):
    labeled, pool, splits, _ = problem(60, signal)
    found = judge(estimate(cross_validate(labeled, pool, splits, PARAMS), splits), 60)
    assert found["grade"] == grade
    assert found["label_more"] == (0 if grade == "usable" else 60)


def test_a_classifier_that_failed_to_learn_its_teacher_is_not_called_usable():
    labeled, pool, splits, _ = problem(60, 4)
    validation = cross_validate(labeled, pool, splits, PARAMS)
    always_the_commonest = np.eye(3, dtype=bool)[[0] * 300]
    assert judge(estimate(validation, splits, always_the_commonest), 60)["grade"] != "usable"


def test_evenly_chosen_examples_do_not_make_the_shares_even():
    labeled, pool, splits, truth = problem(300, 4)
    even = np.concatenate([np.flatnonzero(column)[:10] for column in splits.targets.T])
    splits = blank_splits(splits.targets[even], len(truth))
    validation = cross_validate(rows_of(labeled, even), pool, splits, PARAMS)
    assert validation.random_sample < 0.5
    assert judge(estimate(validation, splits), 29)["grade"] == "label_more"
    assert judge(estimate(validation, splits), 30)["grade"] == "usable"
    shares = [each.value for each in estimate(validation, splits).shares]
    assert shares == pytest.approx(np.bincount(truth) / len(truth), abs=0.05)
    known = estimate(validation, replace(splits, shares=[0.5, 0.25, 0.25])).shares
    assert known[0] == pytest.approx((0.5, 0.5, 0.5))


@pytest.mark.parametrize(
    ("drawn", "sampling", "scored"),
    [(4, "chosen", range(14)), (12, "chosen", range(10, 22)), (12, "random", range(22))],
)
def test_rows_that_were_picked_for_their_text_only_train(drawn, sampling, scored):
    origins = ["data"] * 10 + ["random"] * drawn + ["selected", "searched"] * 3
    labeled, pool, splits, _ = problem(len(origins), 2, origins=origins, sampling=sampling)
    assert sorted(cross_validate(labeled, pool, splits, PARAMS).rows) == list(scored)


def test_with_only_picked_rows_there_are_shares_but_no_accuracy():
    labeled, pool, splits, _ = problem(20, 2, origins=["selected"] * 20)
    found = estimate(cross_validate(labeled, pool, splits, PARAMS, probe="a"), splits)
    assert (found.accuracy, len(found.shares)) == (None, 3)


def test_a_model_that_is_sure_of_many_labels_is_judged_by_its_answers():
    labeled, pool, splits, _ = problem(40, 0, [1 / 60] * 60)
    validation = cross_validate(labeled, pool, splits, PARAMS, sizes=[])
    too_sure = replace(validation, pool=validation.pool_decisions.mean(axis=0))
    assert estimate(too_sure, splits).accuracy.value < 0.1


def test_one_fold_is_enough_for_thousands_of_rows():
    labeled, pool, splits, _ = problem(5000, 2)
    assert len(cross_validate(labeled, pool, splits, PARAMS).pool_decisions) == 1


@settings(max_examples=25)
@given(st.integers(0, 14), st.integers(2, 6), st.integers(1, 40), st.booleans())
def test_any_small_task_gets_ordered_intervals(labeled, labels, pool, multi_label):
    made = problem(labeled, 2, [1 / labels] * labels, pool=pool, multi_label=multi_label)
    found = estimate(cross_validate(*made[:3], PARAMS, probe="a"), made[2])
    assert (found.accuracy is None) == (labeled < MIN_SCORED)
    for each in filter(None, [*found.shares, *(found.f1 or []), found.accuracy, found.macro_f1]):
        assert 0 <= each.low <= each.value <= each.high <= 1
    assert multi_label or sum(each.value for each in found.shares) == pytest.approx(1)


def test_one_example_each_of_many_labels_starves_none():
    rng, labels = np.random.default_rng(0), 150
    truth = np.append(np.arange(labels), rng.integers(labels, size=1500))
    centres = rng.normal(size=(labels, 64))
    features = centres[truth] + 2 * rng.normal(size=(len(truth), 64))
    inputs = {"a": np.c_[features, features @ (centres + rng.normal(size=centres.shape)).T]}
    recipe = LinearRecipe(rows_of(inputs, slice(labels, None)), labels, PARAMS)
    teacher = recipe.fit(rows_of(inputs, slice(labels)), blank_splits(np.eye(labels), 1500))
    assert min(teacher.combiner.class_prior) > 0.1 / labels
