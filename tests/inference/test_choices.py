"""What a run chooses on the pool: the close calls, the thresholds and the familiar words."""

import csv
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tokenizers import BERT, CHINESE, encoder
from support.toy import ROOT, read_rows

from pet import PetError
from pet.data.label_space import LabelSpace, MultiLabel
from pet.example import Example
from pet.inference.familiarity import Familiarity
from pet.inference.fast_path import measure_fast_path
from pet.inference.precision import precision_curve, threshold_for_target

SINGLE, SEVERAL = LabelSpace(list("abc")), MultiLabel(list("abc"))
SPACES = st.sampled_from([(SINGLE, 0), (SEVERAL, 0.3)])
SEEDS = st.integers(0, 1000)


@given(SPACES, SEEDS, st.floats(0.01, 0.2))
def test_the_cascade_keeps_the_labels_of_new_rows(task, seed, noise):
    (space, threshold), rng = task, np.random.default_rng(seed)
    exact = rng.normal(0, 4, (5500, 3))
    quick = exact + rng.normal(0, noise, exact.shape)
    found = measure_fast_path(quick[:500], exact.__getitem__, space, threshold)
    final = np.where(space.margins(quick, threshold)[:, None] < found.margin, exact, quick)
    ours, theirs = (space.decide(space.probabilities(x), threshold) for x in (final, exact))
    assert (ours == theirs).all(axis=1).mean() >= 0.995
    assert found.agreement >= 0.995


def test_int8_that_errs_too_much_is_not_used():
    exact, noise = np.random.default_rng(0).normal(size=(2, 300, 3))
    assert measure_fast_path(exact + noise, exact.__getitem__, SINGLE, 0) is None


@given(SPACES, SEEDS, st.floats(0.85, 0.95))
def test_a_calibrated_teacher_meets_the_target_and_a_higher_one_is_stricter(task, seed, target):
    (space, own), rng = task, np.random.default_rng(seed)
    teacher = rng.normal(0, 3, (3000, 3))
    student = teacher + rng.normal(0, 1, teacher.shape)
    curve = precision_curve(student[:500], teacher[:500], space, own)
    threshold = threshold_for_target(curve, target)
    chosen = space.decide(space.probabilities(student), max(threshold, own))
    assert target - 0.02 < space.probabilities(teacher)[chosen].mean() < target + 0.06
    assert threshold_for_target(curve, target - 0.05) <= threshold


def test_a_target_out_of_reach_or_of_range_is_explained():
    unsure = np.tile([0.5, 0, 0], (20, 1))
    with pytest.warns(UserWarning, match="few labels or none"):
        assert threshold_for_target(precision_curve(unsure, unsure, SINGLE, 0), 0.9) == 0.9
    assert threshold_for_target([], 0.8) == 0.8
    for target in (0, 1, 95, float("nan")):
        with pytest.raises(PetError, match="between 0 and 1"):
            threshold_for_target([], target)


def rows(texts):
    return [Example("", {"text": text}) for text in texts]


@pytest.mark.parametrize("size", [3, 500])
def test_gibberish_is_unfamiliar_and_real_tickets_are_not(size):
    with (ROOT / "data/demo/tickets.csv").open() as file:
        pool = rows(row["text"] for row in csv.DictReader(file))[:size]
    found = Familiarity.of(pool, encoder(BERT))
    real = [row["text"] for row in read_rows(ROOT / "data/demo/test.jsonl")]
    assert found.accepts(rows([*real, "Refund?", "Hello"]), encoder(BERT)).all()
    strange = ["asdf qwer", "xkcdq zzzv wplk", "?!", "Привет, как дела"]
    assert not found.accepts(rows(strange), encoder(BERT)).any()


def test_chinese_needs_no_spaces():
    pool = rows(["我的包裹还没有到", "我的账户无法登录", "为什么扣了两次钱", "我想退货"])
    found = Familiarity.of(pool, encoder(CHINESE))
    asked = rows(["请问发票怎么开", "密码忘记了", "asdf qwer"])
    assert found.accepts(asked, encoder(CHINESE)).tolist() == [True, True, False]


def test_a_pool_of_codes_refuses_no_code_and_keeps_no_word_of_one_text():
    codes = ["".join(x) for x in np.random.default_rng(0).choice(list("qxzjkvw"), (40, 9))]
    found = Familiarity.of(rows(codes[:30]), encoder(BERT))
    assert found.accepts(rows(codes[30:]), encoder(BERT)).all()
    assert found.words == []


def test_no_name_and_no_rare_word_of_the_pool_is_stored():
    pool = rows(["the parcel for Wrzesniewski"] * 300 + ["the tumour"] * 2 + ["the end"] * 100)
    stored = set(Familiarity.of(pool, encoder(BERT)).words)
    assert stored == {zlib.crc32(word) for word in (b"the", b"parcel", b"for", b"end")}
