"""A kind of member that is defined outside the package takes part in a whole run."""

from string import ascii_lowercase

import numpy as np
import pytest
from support.runs import NO_STUDENT, pool_labels, record_of

from pet import Classifier, PetError
from pet.members.base import Member
from pet.members.kinds import KINDS


class LetterMember(Member):
    """Naive Bayes on the letters of a text."""

    kind = "letters"
    closed_form = True  # Fitting is quick and takes no seed, so it is not repeated.

    @classmethod
    def build(cls, context):
        member = cls("letters")
        member.state = {"weights": np.zeros((26, len(context.splits.space.labels)))}
        yield member

    def encode(self, rows):
        return [[row.fields["text"].count(x) for x in ascii_lowercase] for row in rows]

    def fit(self, examples, seed, record, observer):
        counts = examples.targets.T @ examples.inputs + 1
        self.state = {"weights": np.log(counts.T / counts.sum(axis=1))}

    def logits(self, inputs):
        return np.array(inputs) @ self.state["weights"]


SETTINGS = NO_STUDENT | {
    "patterns": ["first", "last"],
    "embedding.model": "none",
    "embedding.words": 0,
}
TAUGHT = ["generation 1, first-0", "generation 1, last-0", "generation 1, letters"]


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(KINDS, LetterMember.kind, LetterMember)


def test_it_trains_learns_from_teachers_is_merged_and_ships(fit, registered):
    run = fit(SETTINGS | {"patterns": ["first"], "repetitions": 2, "merge.fallback": False})
    assert run.trained.count("generation 0, letters") == 1
    assert record_of(run, "generation 1, letters").settings["examples"] == 60
    metrics = run.result.metrics
    assert metrics["generations"]["0"]["members"]["letters-0"] > 0.7
    assert 0 < metrics["teacher"]["weights"]["letters-0"] < 1
    texts, probabilities = pool_labels()
    found = Classifier.load("out/classifier").predict_proba(texts)
    assert found == pytest.approx(probabilities, abs=1e-3)
    del KINDS[LetterMember.kind]
    with pytest.raises(PetError, match="the kind 'letters', which is not registered"):
        Classifier.load("out/classifier")


def test_it_teaches_and_is_cached_until_its_identity_changes(fit, registered, monkeypatch):
    first = fit(SETTINGS)
    assert fit(SETTINGS).trained == []

    def build(context, real=LetterMember.build):
        [member] = real(context)
        member.identity = "with the labels rotated"
        yield member

    def logits(self, inputs, real=LetterMember.logits):
        return np.roll(real(self, inputs), 1, axis=1)

    monkeypatch.setattr(LetterMember, "build", build)
    monkeypatch.setattr(LetterMember, "logits", logits)
    second = fit(SETTINGS)
    assert second.trained == ["generation 0, letters", *TAUGHT]
    assert second.result.added != first.result.added


def test_it_runs_with_no_labelled_and_no_monitor_rows(fit, registered):
    run = fit(SETTINGS | {"split.labeled": 0, "split.monitor": 0, "ipet.start": 12})
    assert run.trained == TAUGHT


def test_it_may_be_the_only_teacher_of_a_pattern(fit, registered):
    assert "generation 1, first-0" in fit(SETTINGS | {"patterns": ["first"]}).trained
