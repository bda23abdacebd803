"""Intervals, McNemar's test, and the verdict that follows from them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pet.reporting.intervals import accuracy_interval, gain, mcnemar
from pet.reporting.tables import verdict


@given(st.integers(0, 300), st.integers(0, 300), st.integers(1, 50))
def test_mcnemar_is_the_binomial_test_on_the_rows_that_differ(won, lost, same):
    before = np.array([False] * won + [True] * lost + [True] * same)
    after = np.array([True] * won + [False] * lost + [True] * same)
    expected = stats.binomtest(won, won + lost).pvalue if won + lost else 1
    assert mcnemar(before, after) == pytest.approx(expected)


def test_intervals_keep_their_width_when_every_row_agrees():
    right = np.ones(20, bool)
    assert accuracy_interval(right) == pytest.approx((0.839, 1), abs=1e-3)
    assert gain(right, right)["gain_high"] > 0.05


def test_on_many_rows_intervals_are_those_of_resampling_them():
    rng = np.random.default_rng(1)
    before = rng.random(400) < 0.7
    after = before ^ (rng.random(400) < 0.1)
    options = {"method": "percentile", "rng": rng}
    alone = stats.bootstrap([before * 1.0], np.mean, **options).confidence_interval
    assert accuracy_interval(before) == pytest.approx(alone, abs=0.004)
    both = stats.bootstrap([after * 1.0 - before], np.mean, **options).confidence_interval
    found = gain(before, after)
    assert (found["gain_low"], found["gain_high"]) == pytest.approx(both, abs=0.004)


@pytest.mark.parametrize(
    ("low", "high", "told"),
    [(0.01, 0.2, "beats"), (-0.2, -0.01, "trails"), (-0.1, 0.3, "cannot be told from")],
)
def test_the_verdict_is_against_the_better_baseline(low, high, told):
    better = {"accuracy": 0.8, "gain": (low + high) / 2, "gain_low": low, "gain_high": high}
    compared = {"zero_shot": {"accuracy": 0.5}, "supervised": better}
    assert f"{told} the supervised" in verdict({"comparison": compared, "rows": {"monitor": 9}})
