"""Linear heads, weights from evidence, the fallback, calibration, word search and suggestions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pet.members.ridge import LinearHead, Ridge
from pet.members.words import unit_rows, words_in
from pet.steps.merged import Ensemble
from sklearn.linear_model import Ridge as StockRidge

from pet.arrays import Logits, centred, sigmoid, softmax, spread
from pet.config.params import Params
from pet.config.patterns import are_codes
from pet.ensemble.calibration import calibration_error, cut_for, sharpness_for, shift_for
from pet.ensemble.ipet import surest
from pet.ensemble.suggestions import suspects, worth_labelling
from pet.members.base import Member
from pet.steps.merge import Teacher
from pet.text.petal import best_words

MERGE = Params.from_preset("quick").merge
TRUTH, GOLD = np.arange(1200) % 4, np.arange(32) % 4


def rng(seed=0):
    return np.random.default_rng(seed)


def member(seed, signal, gold=GOLD, noise=1.0, unit=1.0, examples=32):
    """Its logits are `signal[label]`, with noise of its own, in its own unit."""
    draw = rng(seed)

    def table(values):
        return Logits([str(row) for row in range(len(values))], list("wxyz"), values)

    pool, unseen = (unit * (signal[y] + draw.normal(0, noise, (len(y), 4))) for y in (TRUTH, gold))
    tables = pool, pool[:0], unseen, centred(unseen, pool) / spread(pool), np.eye(4)[gold]
    return Member(f"m{seed}", 0, 0.5, examples, None, *map(table, tables))


def accuracy(table):
    return np.mean(table.values.argmax(axis=1) == TRUTH)


@given(st.integers(2, 12), st.integers(1, 12), st.integers(0, 99))
def test_held_out_predictions_are_those_of_refitting_without_the_row(rows, size, seed):
    x, y = rng(seed).normal(size=(rows, size)), rng(seed + 1).normal(size=(rows, 2))
    plain = [
        StockRidge(0.5, fit_intercept=False)
        .fit(np.delete(x, i, 0), np.delete(y, i, 0))
        .predict(x)[i]
        for i in range(rows)
    ]
    assert Ridge(x, 0.5).leave_one_out(y) == pytest.approx(np.array(plain), abs=1e-8)


def test_a_head_starts_from_the_names_and_drops_them_if_they_mislead():
    x = np.eye(4, 20)[TRUTH] * 3 + rng().normal(size=(1200, 20))
    features = {"pool": x[32:], "gold": x[:32]}

    def right(names, rows):
        head = LinearHead(features, {"pool": names[32:], "gold": names[:32]})
        fit = head.fit({"gold": list(range(rows))}, np.eye(4)[TRUTH[:rows]])
        return np.mean(fit.scores["pool"].argmax(axis=1) == TRUTH[32:])

    assert right(x[:, :4], 0) > 0.9
    assert right(np.roll(x[:, :4], 1, axis=1), 0) < 0.1
    assert right(np.roll(x[:, :4], 1, axis=1), 32) > 0.85


@pytest.mark.parametrize("gold", [GOLD[:0], GOLD[:8], GOLD])
@pytest.mark.parametrize("bad", [np.zeros((4, 4)), 2 * np.roll(np.eye(4), 1, axis=1)])
def test_a_useless_or_wrong_member_costs_under_a_point(gold, bad):
    good = [member(seed, 1.5 * np.eye(4), gold) for seed in range(3)]
    loud = [*good, member(9, bad, gold, unit=30)]
    alone = accuracy(Ensemble(good, MERGE).pool)
    assert accuracy(Ensemble(loud, MERGE).pool) > alone - 0.01
    plain = MERGE.model_copy(update={"reduction": "mean"})
    assert accuracy(Ensemble(loud, plain).pool) < alone - 0.3


def test_held_out_examples_outvote_useless_members_that_agree():
    good, gold = 2.5 * np.eye(4), np.arange(100) % 4
    members = [member(0, good, gold), *(member(1, np.zeros((4, 4)), gold) for _ in range(3))]
    alone = accuracy(Ensemble(members[:1], MERGE).pool)
    assert accuracy(Ensemble(members, MERGE).pool) > alone - 0.01


def test_ratings_are_ranked_along_one_scale_and_topics_are_not():
    places = np.array([-3, -1, 1, 3]) / 2
    ratings = [member(0, np.outer(places, places) / 1.5)]
    merged, plain = Ensemble(ratings, MERGE), Ensemble(ratings, MERGE, scale=False)
    assert merged.on_a_scale
    assert accuracy(merged.pool) > accuracy(plain.pool) + 0.05
    assert not Ensemble([member(0, 2 * np.eye(4))], MERGE).on_a_scale


def test_a_generation_that_degrades_or_cannot_grow_is_not_used():
    first, better = [member(0, 2.5 * np.eye(4))], [member(1, 4 * np.eye(4), examples=160)]
    collapsed = [member(2, 4 * np.eye(4)[[0, 1, 1, 0]], examples=800)]
    again = [member(3, 4 * np.eye(4), examples=160)]
    assert Teacher([first, better], MERGE, False).generation == 1
    assert Teacher([first, better, collapsed], MERGE, False).generation == 1
    assert Teacher([first, better, again], MERGE, False).generation == 1
    trusting = MERGE.model_copy(update={"fallback": False})
    assert Teacher([first, better, collapsed], trusting, False).generation == 2


@pytest.mark.parametrize("margin", [1.0, 2.0, 3.5])
def test_the_teacher_is_about_as_sure_as_it_is_right(margin):
    members = [member(0, margin * np.eye(4), np.arange(200) % 4)]
    table = Teacher([members], MERGE, True).pool
    right = table.values.argmax(axis=1) == TRUTH
    assert calibration_error(table.probabilities.max(axis=1), right) < 0.06


def test_calibration_error():
    confidence, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([True, False, True, True])
    assert calibration_error(confidence, right) == pytest.approx(0.45)


@given(st.floats(0.3, 0.95), st.integers(0, 99))
def test_the_solvers_hit_their_marks(share, seed):
    logits = rng(seed).normal(size=(200, 4))
    sure = softmax(logits * sharpness_for(logits, share)).max(axis=1)
    assert sure.mean() == pytest.approx(share, abs=1e-3)
    assert sigmoid(logits + shift_for(logits, 4 * share)).mean() == pytest.approx(share, abs=1e-3)
    assert (logits >= cut_for(logits, 4 * share)).mean() == pytest.approx(share, abs=0.01)


@given(st.integers(8, 60), st.lists(st.integers(1, 15), min_size=2, max_size=6), st.integers(0, 99))
def test_the_surest_rows_keep_to_their_quotas(rows, wanted, seed):
    lean = rng(seed).normal(size=len(wanted)) * 2
    probabilities = softmax(rng(seed).normal(size=(rows, len(wanted))) + lean)
    chosen, predicted = surest(probabilities, np.array(wanted)), probabilities.argmax(axis=1)
    assert (np.bincount(list(chosen.values()), minlength=len(wanted)) <= wanted).all()
    for row, label in chosen.items():
        left = [x for x in np.flatnonzero(predicted == label) if x not in chosen]
        assert probabilities[row, label] >= probabilities[left, label].max(initial=0)
    assert set(range(len(wanted))) - set(predicted) <= set(chosen.values())


def test_found_words_tell_the_labels_apart_and_are_not_shared():
    # Token 0 is the likeliest under both labels, and token 3 is no word.
    odds = np.array([[5, 2, -3, 4, 1], [5, -2, 3, -4, 0]], float)
    counts = np.array([2.0, 10])
    assert best_words(odds * counts[:, None], counts, lambda token: token != 3, 3) == [[1, 4], [2]]


@pytest.mark.parametrize(
    ("names", "codes"),
    [("0 1", True), ("A B", True), ("class1 class2", True), ("no yes", False), ("好 差", False)],
)
def test_which_names_are_codes(names, codes):
    assert are_codes({name: [name] for name in names.split()}) == codes


def test_words_are_found_in_any_script():
    assert words_in("Schön, 很好!") == {"schön", ",", "很", "好", "!"}


def test_suggestions_cover_the_largest_groups_that_have_no_labelled_text():
    cluster = np.repeat(np.arange(4), [200, 100, 90, 10])
    pool = unit_rows(np.eye(4)[cluster] + rng().normal(0, 0.05, (400, 4)))
    assert cluster[worth_labelling(pool, np.eye(4)[:1], 2)].tolist() == [1, 2]
    assert sorted(worth_labelling(pool[:3], pool[:0], 32)) == [0, 1, 2]


def test_suspects_are_confident_contradictions():
    first = np.array([0.9, 0.4, 0.1, 0.01])
    assert suspects(np.stack([first, 1 - first], axis=1), np.eye(2)[[0] * 4]).tolist() == [3, 2]
