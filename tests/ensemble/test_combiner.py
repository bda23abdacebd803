"""Merging the members' logits."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.blank import blank_splits

from pet.arrays import standardized
from pet.config.params import Merge
from pet.data.label_space import LabelSpace, MultiLabel
from pet.ensemble.combiner import Combiner
from pet.ensemble.outputs import MemberOutput
from pet.ensemble.teacher import Teacher


def output(name, pool, accuracy=0.0, labeled=0):
    known = np.zeros((labeled, pool.shape[1]))
    return MemberOutput(name, 0, {"pool": pool, "labeled": known}, known, accuracy)


def merged(accuracies, reduction):
    pools = np.array([[[1.0, 4.0]], [[3.0, -2.0]]])
    outputs = [output("a", *each) for each in zip(pools, accuracies, strict=True)]
    settings = Merge(reduction=reduction, debias=False)
    return Combiner.fit(outputs, blank_splits(2, [], [""]), settings).transform(pools, [""])[0]


def test_merging():
    assert merged([0.9, 0.3], "mean").tolist() == [2.0, 1.0]
    assert merged([0.9, 0.3], "wmean") == pytest.approx([1.5, 2.5])


def test_all_zero_weights_are_equal_weights():
    assert merged([0.0, 0.0], "wmean").tolist() == [2.0, 1.0]


def test_tables_of_different_lengths_do_not_merge():
    combiner = Combiner(weights=[0.5, 0.5], coefficients=[0.5, 0.5])
    with pytest.raises(ValueError, match="shape"):
        combiner.transform([np.ones((1, 2)), np.ones((3, 2))], [""] * 3)


def test_each_language_of_the_pool_loses_its_own_bias():
    truth, languages = np.arange(200) % 2, ["de"] * 150 + ["fr"] * 50
    logits = 3 * np.eye(2)[truth] + np.random.default_rng(0).normal(0, 0.3, (200, 2))
    logits[150:, 0] += 9
    splits = blank_splits(2, [], languages)
    combiner = Combiner.fit([output("a", logits)], splits, Merge(reduction="mean"))
    assert (combiner.transform([logits], languages).argmax(axis=1) == truth).all()
    assert combiner.transform([logits[150:]], ["it"] * 50).argmax(axis=1).tolist() == [0] * 50


@given(
    st.integers(1, 3),
    st.integers(2, 5),
    st.integers(1, 40),
    st.integers(0, 20),
    st.builds(
        Merge, reduction=st.sampled_from(["mean", "wmean", "evidence"]), debias=st.booleans()
    ),
    st.sampled_from([LabelSpace, MultiLabel]),
    st.booleans(),
)
def test_a_stored_combiner_gives_each_row_the_same_result_alone(
    members, labels, rows, labeled, settings, kind, ratings
):
    rng = np.random.default_rng(rows)
    places = np.linspace(-2, 2, labels)
    signal = np.outer(places, places) if ratings else 2 * np.eye(labels)
    truth, languages = np.arange(labeled) % labels, rng.choice(["de", "fr"], rows).tolist()
    outputs = []
    for _ in range(members):
        pool, known = (rng.normal(signal[x], 0.3) for x in (np.arange(rows) % labels, truth))
        logits = {"pool": pool, "labeled": known}
        outputs.append(MemberOutput("a", 0, logits, standardized(known, pool), rng.random()))
    splits = blank_splits(labels, truth, languages, kind)
    combiner = Teacher.fit([outputs], splits, settings, calibrate=True).calibrated
    stored = Combiner(**json.loads(json.dumps(combiner.model_dump(), allow_nan=False)))
    tables = np.array([each.logits["pool"] for each in outputs])
    together = combiner.transform(tables, languages)
    assert sum(stored.weights) == pytest.approx(1)
    assert stored.transform(tables, languages).tolist() == together.tolist()
    alone = [stored.transform(tables[:, [row]], [x])[0] for row, x in enumerate(languages)]
    np.testing.assert_allclose(alone, together, atol=1e-9)
