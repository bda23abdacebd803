"""iPET: the generations' sizes, who teaches whom, and which texts are learnt."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.blank import blank_splits, noisy_member

from pet.arrays import softmax
from pet.config.params import Params
from pet.ensemble.ipet import draw_teachers, generation_sizes, quotas, select, surest
from pet.ensemble.outputs import MemberOutput
from pet.ensemble.pseudo_labels import PseudoLabeler, SelfTraining

EIGHTEEN = [(pattern, repetition) for pattern in "abcdef" for repetition in range(3)]


def rng(seed=0):
    return np.random.default_rng(seed)


def sizes(gold, **changes):
    overrides = {f"ipet.{key}": value for key, value in changes.items()}
    return generation_sizes(gold, Params.from_preset("paper", overrides).ipet)


def member(pattern, repetition, values):
    return MemberOutput(pattern, repetition, {"pool": values}, values[:0], 1.0)


def pseudo_labels(generation, size, student, previous, gold, params):
    rows, labels = previous[0].logits["pool"].shape
    splits = blank_splits(labels, map("wxyz".index, gold), [""] * rows)
    teachers = [replace(each, out_of_fold=splits.targets) for each in previous]
    labeler = PseudoLabeler(generation, size, teachers, SelfTraining(), splits, params)
    return {row: label for row, [label] in labeler(student).items()}


def test_sizes():
    assert sizes(10) == [50, 250, 1250]
    assert sizes(100) == [500, 2500]
    assert sizes(1000) == []
    assert sizes(0) == [10, 50, 250, 1250]
    assert sizes(10, generations=2, growth=3) == [30, 90]
    assert sizes(10, generations=0) == []


def test_ten_labels_gain_40_then_240_then_1240_in_their_own_shares():
    params, gold = Params.from_preset("paper"), list("wwwxxxyyzz")
    previous = [member(*name, rng(i).normal(size=(5000, 4))) for i, name in enumerate(EIGHTEEN)]
    added = [
        Counter(pseudo_labels(generation, size, ("a", 0), previous, gold, params).values())
        for generation, size in enumerate(sizes(10), 1)
    ]
    assert [counts.total() for counts in added] == [40, 240, 1240]
    assert added[2] == {0: 372, 1: 372, 2: 248, 3: 248}


def test_teachers_in_an_ensemble_of_18():
    """15 members use another pattern, so floor(0.25 * 15) = 3 teach, each a fifth of the time."""
    draws = [draw_teachers(EIGHTEEN, ("c", 1), 0.25, rng(seed)) for seed in range(3000)]
    assert {len(set(draw)) for draw in draws} == {3}
    counts = Counter(teacher for draw in draws for teacher in draw)
    assert set(counts) == {name for name in EIGHTEEN if name[0] != "c"}
    assert all(count / 3000 == pytest.approx(0.2, abs=0.03) for count in counts.values())


def test_three_patterns_give_one_teacher_never_none():
    members = [("a", 0), ("b", 0), ("c", 0)]
    draws = {tuple(draw_teachers(members, ("a", 0), 0.25, rng(seed))) for seed in range(20)}
    assert draws == {(("b", 0),), (("c", 0),)}


def test_with_one_pattern_other_seeds_teach():
    assert draw_teachers([("a", 0), ("a", 1)], ("a", 0), 0.25, rng()) == [("a", 1)]


def test_labels_come_from_the_other_pattern():
    truth = np.arange(100) % 2
    previous = [member("a", 0, 9 * np.eye(2)[1 - truth]), member("b", 0, 9 * np.eye(2)[truth])]
    chosen = pseudo_labels(1, 22, ("a", 0), previous, ["w", "x"], Params.from_preset("paper"))
    assert list(chosen.values()) == truth[list(chosen)].tolist()


def test_quotas():
    assert quotas(54, np.array([20, 5, 2])).tolist() == [40, 10, 4]
    assert quotas(10, np.array([100, 1, 0])).tolist() == [8, 1, 1]
    assert quotas(10, np.array([0, 0, 0, 0])).tolist() == [3, 3, 2, 2]
    assert quotas(90, np.array([1, 1, 1]), np.array([80, 10, 10])).tolist() == [70, 10, 10]


def test_a_skewed_pool_is_not_forced_into_the_gold_shares():
    truth, gold = (np.arange(200) < 20).astype(int), np.arange(16) % 2
    teachers = [noisy_member(seed, 4 * np.eye(2), truth, gold) for seed in range(2)]
    splits, params = blank_splits(2, gold, [""] * 200), Params.from_preset("quick")
    chosen = PseudoLabeler(1, 166, teachers, SelfTraining(), splits, params)(("m0", 0))
    assert len(chosen) > 140
    assert np.mean([truth[row] == label for row, [label] in chosen.items()]) > 0.98


def test_rows_are_drawn_in_proportion_to_confidence():
    probabilities = np.array([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]])
    draws = [select(probabilities, np.array([1, 1]), rng(seed)) for seed in range(2000)]
    assert np.mean([0 in draw for draw in draws]) == pytest.approx(0.9 / 1.5, abs=0.03)


def test_a_label_never_ranked_first_takes_its_most_probable_rows():
    third = np.linspace(0.01, 0.2, 20)
    first = np.where(np.arange(20) % 2, 0.7, 0.1)
    chosen = select(np.stack([first, 1 - first - third, third], 1), np.array([3, 3, 3]), rng())
    assert Counter(chosen.values()) == {0: 3, 1: 3, 2: 3}
    assert [row for row, label in chosen.items() if label == 2] == [17, 18, 19]


def test_with_no_labels_generation_one_draws_from_the_hundred_most_probable():
    margin = np.linspace(-1, 1, 2000)
    previous = [member(name, 0, np.stack([margin, -margin], 1)) for name in "ab"]
    chosen = pseudo_labels(1, 10, ("a", 0), previous, [], Params.from_preset("paper"))
    assert Counter(chosen.values()) == {0: 5, 1: 5}
    assert all(row >= 1900 if label == 0 else row < 100 for row, label in chosen.items())


@given(st.integers(1, 60), st.lists(st.integers(1, 15), min_size=2, max_size=6), st.integers(0, 99))
def test_selection_fills_the_quotas_or_exhausts_the_pool(rows, wanted, seed):
    lean = rng(seed).normal(size=len(wanted)) * 2
    probabilities = softmax(rng(seed).normal(size=(rows, len(wanted))) + lean)
    chosen = select(probabilities, np.array(wanted), rng(seed))
    counts = np.bincount(list(chosen.values()), minlength=len(wanted))
    assert len(chosen) == min(rows, sum(wanted))
    assert (counts <= wanted).all()


@given(st.integers(8, 60), st.lists(st.integers(1, 15), min_size=2, max_size=6), st.integers(0, 99))
def test_the_surest_rows_keep_to_their_quotas(rows, wanted, seed):
    lean = rng(seed).normal(size=len(wanted)) * 2
    probabilities = softmax(rng(seed).normal(size=(rows, len(wanted))) + lean)
    chosen, predicted = surest(probabilities, np.array(wanted)), probabilities.argmax(axis=1)
    assert (np.bincount(list(chosen.values()), minlength=len(wanted)) <= wanted).all()
    for row, label in chosen.items():
        left = [x for x in np.flatnonzero(predicted == label) if x not in chosen]
        assert probabilities[row, label] >= probabilities[left, label].max(initial=0)
    assert all(predicted[row] == label for row, label in chosen.items())


def outlook(margin, size, before=0, **changes):
    """Whether a generation of `size` would train, after one whose labels were worth `before`."""
    truth, gold = np.arange(1000) % 4, np.arange(40) % 4
    teachers = [noisy_member(0, margin * np.eye(4), truth, gold)]
    splits, params = blank_splits(4, gold, [""] * 1000), Params.from_preset("quick", changes)
    state = SelfTraining(effective_size=before)
    return PseudoLabeler(1, size, teachers, state, splits, params).outlook()


def test_ipet_stops_when_the_pool_runs_out_or_the_teachers_guess():
    first = outlook(3, 200)
    second = outlook(3, 1000, first.effective_size)
    assert (first.stopped, second.stopped) == (None, None)
    assert "would learn too little" in outlook(3, 1040, second.effective_size).stopped
    assert "would learn too little" in outlook(0, 200).stopped
    assert outlook(0, 200, **{"merge.fallback": False}).stopped is None
