"""The rows and labels that Python programs bring, pickling, and scikit-learn's conventions."""

import copy
import json
import pickle
import subprocess
import sys
import warnings

import joblib
import numpy as np
import pandas
import polars
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import DataConversionWarning
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils import estimator_checks
from support.toy import toy_rows, toy_settings

import pet

FRAME = pandas.DataFrame(toy_rows(18))
TEXTS, LABELS = FRAME.text.tolist(), FRAME.label.tolist()
NAMES = ["fruit", "animal", "tool"]
MARKS = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1], [0, 0, 0]]


@pytest.fixture(scope="module", autouse=True)
def _shared_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("python"))
        yield


@pytest.fixture(scope="module")
def options(tiny_model):
    settings = toy_settings(tiny_model) | {"ipet.generations": 0, "max_length": 24}
    return {"settings": settings, "patterns": ["{mask} : {text}"], "verbose": False}


@pytest.fixture(scope="module")
def classifier(options):
    return pet.fit(TEXTS[:9], LABELS[:9], TEXTS[9:], **options)


@pytest.fixture(scope="module")
def estimator(options):
    return pet.PetClassifier(**options).fit(TEXTS, [*LABELS[:9], *[None, np.nan, pandas.NA] * 3])


@pytest.mark.parametrize("student", ["same", "none"])
def test_a_pickle_or_a_copy_is_the_same_classifier(options, student, tmp_path):
    options = options | {"settings": options["settings"] | {"distill.model": student}}
    words = {0: "fruit", 5: "animal", 10: "tool"}
    fitted = pet.fit(TEXTS[:9], [0, 5, 10] * 3, verbalizer=words, **options)
    fitted.save(tmp_path / "saved")
    quantized = pet.Classifier.load(tmp_path / "saved", "int8")
    exact = pet.Classifier.load(tmp_path / "saved", "fp32")
    assert not np.array_equal(quantized.predict_proba(TEXTS), exact.predict_proba(TEXTS))
    for original in (fitted, quantized, exact):
        for twin in (pickle.loads(pickle.dumps(original)), copy.deepcopy(original)):
            assert np.array_equal(twin.predict_proba(TEXTS), original.predict_proba(TEXTS))
            assert (twin.classes, twin.metrics) == (fitted.classes, original.metrics)


def test_joblib_carries_an_estimator_into_another_process(estimator, tmp_path):
    joblib.dump(estimator, tmp_path / "model")
    code = f"import joblib; print(joblib.load('model').predict({TEXTS}).tolist())"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path)
    assert printed == f"{estimator.predict(TEXTS).tolist()}\n"


def test_any_dataframe_or_series_is_accepted(classifier, options):
    columns = {"text": TEXTS, "label": LABELS[:9] + [None] * 9}
    frame, table = polars.DataFrame(columns), pyarrow.table(columns)
    expected = classifier.predict_proba(TEXTS)
    for rows in (frame, frame.lazy(), frame["text"], table, table["text"], np.c_[TEXTS]):
        assert np.array_equal(classifier.predict_proba(rows), expected)
    for arguments in ([frame], [table["text"], frame["label"]]):
        assert np.array_equal(pet.fit(*arguments, **options).predict_proba(TEXTS), expected)
    with pytest.raises(pet.PetError, match="two columns of the same name"):
        classifier.predict(FRAME[["text", "text"]])


def test_missing_texts_are_left_out_and_missing_labels_join_the_pool(classifier, options, capsys):
    texts = pandas.Series([*TEXTS, np.nan])
    labels = [*LABELS[:9], *[pandas.NA] * 9, "tool"]
    fitted = pet.fit(texts, labels, **options | {"verbose": True})
    assert "left out 1 row(s) with no text" in capsys.readouterr().err
    assert np.array_equal(fitted.predict_proba(TEXTS), classifier.predict_proba(TEXTS))


def test_a_declared_mark_is_a_missing_label(options):
    options = options | {"verbalizer": dict(enumerate(NAMES))}
    labels = np.array([0, 1, 2] * 3 + [-1] * 9)
    fitted = pet.PetClassifier(missing=-1, **options).fit(TEXTS, labels)
    assert fitted.classes_.tolist() == [0, 1, 2]
    assert fitted.classifier_.metrics["rows"]["unlabeled"] == 9
    assert fitted.score(TEXTS, labels) == fitted.score(TEXTS[:9], labels[:9])


def test_a_row_with_no_text_gets_no_label_and_keeps_its_place(classifier, estimator):
    rows = [np.nan, TEXTS[0], "", " \n", None, pandas.NA, TEXTS[1]]
    for model in (classifier, estimator):
        first, second = model.predict(TEXTS[:2])
        assert list(model.predict(rows)) == [None, first, None, None, None, None, second]
        assert model.predict_proba([""]) == pytest.approx(np.full((1, 3), 1 / 3))
    assert estimator.score([TEXTS[0], "", TEXTS[1]], [first, "tool", None]) == 0.5


def test_the_served_model_gives_no_label_to_an_empty_text(classifier):
    from pet.stages.tracking.served import Served

    served = Served()
    served._classifier = classifier
    answers = served.predict(None, pandas.DataFrame({"text": ["", TEXTS[0], None]}))
    records = json.loads(json.dumps(answers.to_dict("records"), allow_nan=False))
    assert [record["label"] for record in records] == [None, *classifier.predict(TEXTS[:1]), None]


def test_a_config_nested_too_deep_is_no_classifier(tmp_path):
    (tmp_path / "config.json").write_text("[" * 100_000)
    with pytest.raises(pet.PetError, match="holds no classifier"):
        pet.Classifier.load(tmp_path)


def test_shortening_is_said_once(classifier):
    fresh = copy.deepcopy(classifier)
    with warnings.catch_warnings(record=True, action="always") as said:
        for rows in (TEXTS, ["cat " * 50] * 2, ["dog " * 50]):
            fresh.predict(rows)
    assert [str(warning.message)[:19] for warning in said] == ["Shortened 2 text(s)"]


def test_indicators_are_read_as_several_labels(options):
    lists = [[name for name, mark in zip(NAMES, row, strict=True) if mark] for row in MARKS]
    expected = pet.fit(TEXTS[:6], lists, classes=NAMES, **options).predict_proba(TEXTS)
    for labels, classes in ((MARKS, NAMES), (polars.DataFrame(MARKS, NAMES, orient="row"), None)):
        fitted = pet.fit(TEXTS[:6], labels, classes=classes, **options)
        assert np.array_equal(fitted.predict_proba(TEXTS), expected)
    assert fitted.predict([""], threshold=0) == [None]
    with pytest.raises(pet.PetError, match="3 indicator columns, but there are 2 classes"):
        pet.fit(TEXTS[:6], MARKS, classes=NAMES[:2], **options)


def test_lists_of_one_label_are_answered_with_lists(options):
    fitted = pet.fit(TEXTS[:6], [[label] for label in LABELS[:6]], **options)
    assert sorted(fitted.predict(TEXTS[:1], threshold=0)[0]) == sorted(NAMES)


@given(st.lists(st.sets(st.sampled_from(NAMES)), min_size=1), st.booleans())
def test_indicators_are_read_as_scikit_learn_writes_them(label_sets, sparse):
    from pet.data.frames import python_labels
    from pet.data.labels import indicated, indicator_columns

    matrix = MultiLabelBinarizer(classes=NAMES, sparse_output=sparse).fit_transform(label_sets)
    rows = python_labels(matrix, "y")
    assert indicator_columns(rows) == [0, 1, 2]
    assert [set(indicated(row, NAMES)) for row in rows] == label_sets


def test_the_estimator_answers_indicators_with_indicators(options):
    fitted = pet.PetClassifier(verbalizer=dict(enumerate(NAMES)), **options)
    answers = fitted.fit(TEXTS[:6], np.array(MARKS)).predict(TEXTS)
    assert fitted.classes_.tolist() == [0, 1, 2]
    assert np.array_equal(answers, fitted.predict_proba(TEXTS) >= fitted.classifier_.threshold)
    assert fitted.score(TEXTS, answers) == 1


def test_the_estimator_learns_from_unlabelled_rows_and_from_columns(estimator, classifier, options):
    assert estimator.classes_.tolist() == sorted(NAMES)
    assert np.array_equal(estimator.predict_proba(TEXTS), classifier.predict_proba(TEXTS))
    with pytest.warns(DataConversionWarning):
        column = pet.PetClassifier(TEXTS[9:], **options).fit(np.c_[TEXTS[:9]], np.c_[LABELS[:9]])
    assert np.array_equal(column.predict(TEXTS), estimator.predict(TEXTS))


def test_the_estimators_classes_are_sorted_values_of_y(options):
    fitted = pet.PetClassifier(verbalizer={10: "fruit", 2: "animal", 1: "tool"}, **options)
    fitted.fit(TEXTS[:9], [10, 2, 1] * 3)
    assert fitted.classes_.tolist() == [1, 2, 10]
    best = fitted.classes_[fitted.predict_proba(TEXTS).argmax(axis=1)]
    assert np.array_equal(fitted.predict(TEXTS), best)


@pytest.mark.parametrize(
    "check",
    [
        "check_classifiers_regression_target",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_estimator_cloneable",
        "check_estimators_unfitted",
        "check_get_params_invariance",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_requires_y_none",
        "check_valid_tag_types",
    ],
)
def test_scikit_learns_own_checks_that_need_no_numeric_features(check):
    getattr(estimator_checks, check)("PetClassifier", pet.PetClassifier())


def test_the_score_leaves_out_the_same_missing_labels_as_training(options):
    fitted = pet.PetClassifier(missing=["NA", -1], **options).fit(TEXTS[:6], LABELS[:6])
    answers = fitted.predict(TEXTS[:2]).tolist()
    assert fitted.score(TEXTS[:5], [*answers, -1, "na", None]) == 1
    assert fitted.score(TEXTS[:3], [answers[0], "other", -1], sample_weight=[3, 1, 9]) == 0.75
