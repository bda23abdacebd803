"""A session's answers: how they are stored, and what a run makes of them."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.labelling import ANSWERS, TRUTH, answer_truly, refit, session_of, without_labels
from support.runs import NO_PATTERNS, POOL, TASK_FILE
from support.toy import TEST, Recorder, edit, read_rows, toy_settings, write_rows

from pet.config.params import Params
from pet.config.task import Task
from pet.data.answers import Answer, AnswerFile, read_answers
from pet.data.dataset import load_dataset
from pet.errors import PetError
from pet.labelling.features import Reading
from pet.steps.prepare import prepare

pytestmark = pytest.mark.usefixtures("toy")


def dataset(observer=None):
    return load_dataset(Task.load(TASK_FILE), observer or Recorder())


@given(
    st.lists(
        st.tuples(
            st.text('a \n\r\u2028\x85"\\😀'),
            st.none() | st.lists(st.text('a|,["中', min_size=1, max_size=3)),
        )
    )
)
def test_any_answers_come_back_from_their_file(given_answers):
    answers = [Answer(text_id="t", text=text, labels=labels) for text, labels in given_answers]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "answers.jsonl")
        with AnswerFile(path).editing() as stored:
            stored += answers
        assert read_answers(path) == answers


def test_from_no_labels_the_loop_finds_them_all_and_settles():
    without_labels()
    session = session_of()
    with pytest.raises(PetError, match="pet label"):
        dataset()
    assert session.question().reason == "random"
    for _ in range(12):
        refit(session)
        answer_truly(session, 5)
    progress = refit(session).progress()
    assert progress.labels == dataset().labels
    assert sorted(progress.labels) == ["animal", "fruit", "tool"]
    assert progress.estimate.accuracy.value > 0.8
    assert progress.settled
    rows = dataset().reviewed
    assert all((row.origin == "random") == (row.key in session.corpus.reserve) for row in rows)
    assert 10 < sum(row.origin == "random" for row in rows) < 25


def test_every_text_is_asked_for_once_and_no_test_text():
    write_rows(POOL, [*read_rows(POOL)[:30], {"text": read_rows(TEST)[0]["text"]}])
    session = session_of({"split.unlabeled": 20})
    refit(session)
    asked = []
    while question := session.question():
        asked.append(session.corpus.rows[question.key].fields["text"])
        session.answer(question.key, None, question.origin, None)
    assert sorted(asked) == sorted(row["text"] for row in read_rows(POOL)[:30])
    assert dataset().reviewed == []


def test_undo_takes_back_an_answer_and_its_new_label():
    session = session_of()
    question = session.question()
    session.answer(question.key, ["  my  label "], question.origin, None)
    assert dataset().labels == ["fruit", "animal", "tool", "my label"]
    assert session.question() != question
    with pytest.raises(PetError, match="changed elsewhere"):
        session.undo(2)
    later = session_of()
    later.undo(1)
    assert later.question() == question
    assert session.labelled().labels == later.labelled().labels == ["fruit", "animal", "tool"]


def test_two_sessions_lose_nothing_and_a_repeated_answer_is_stored_once():
    first, second = session_of(), session_of()
    one, two = first.corpus.pool[:2]
    assert first.answer(one, ["TOOL"], "random", None) is None
    assert second.answer(one, ["tool"], "random", None) is None
    second.answer(two, ["fruit"], "selected", None)
    assert first.answer(two, ["animal"], "searched", None) == ["fruit"]
    stored = [(x.labels, x.origin) for x in read_answers(ANSWERS)]
    assert stored == [(["tool"], "random"), (["fruit"], "selected"), (["animal"], "selected")]


def test_a_wrong_label_is_listed_until_it_is_checked():
    session = session_of()
    answer_truly(session, 30)
    key = session.question().key
    wrong = "tool" if TRUTH[session.corpus.rows[key].fields["text"]] != "tool" else "fruit"
    session.answer(key, [wrong], "random", None)
    refit(session)
    assert session.suspects() == [key]
    session.answer(key, [wrong], "searched", [wrong])
    assert session.suspects() == []


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([" "], "a name"),
        (["x" * 201], "a name"),
        (["a\x1b"], "broken"),
        (["a", "b"], "exactly one"),
    ],
)
def test_a_bad_answer_is_refused(labels, cause):
    session = session_of()
    with pytest.raises(PetError, match=cause):
        session.answer(session.corpus.pool[0], labels, "random", None)
    assert not ANSWERS.exists()


def test_a_damaged_file_is_named_and_never_overwritten():
    session = session_of()
    answer_truly(session, 2)
    ANSWERS.write_text(damaged := ANSWERS.read_text()[:-9])
    with pytest.raises(PetError, match=r"toy\.answers\.jsonl, line 2, is no answer"):
        session.answer(session.corpus.pool[9], ["tool"], "random", None)
    assert ANSWERS.read_text() == damaged


def test_answers_to_texts_that_are_gone_are_kept_but_do_not_count():
    session = session_of()
    session.answer(key := session.corpus.pool[0], ["boat"], "random", None)
    write_rows(POOL, [x for x in read_rows(POOL) if x != session.corpus.rows[key].fields])
    assert dataset(notes := Recorder()).labels == ["fruit", "animal", "tool"]
    assert notes.said("left out 1 answer(s)")
    answer_truly(session := session_of(), 1)
    session.undo(1)
    assert [x.labels for x in read_answers(ANSWERS)] == [["boat"]]


def test_known_shares_give_way_to_a_new_label():
    edit(TASK_FILE, "patterns:", "shares: {fruit: 0.5, animal: 0.3, tool: 0.2}\npatterns:")
    session = session_of()
    session.answer(session.corpus.pool[0], ["boat"], "random", None)
    assert refit(session).progress().estimate.shares[3].high > 0
    assert dataset(notes := Recorder()).task.shares == {}
    assert notes.said("shares are ignored")


def test_answers_leave_the_whole_pool_as_it_was():
    params = Params.from_preset("quick", {"split.unlabeled": 50})
    before = prepare(dataset(), params, Recorder()).splits.pool
    session = session_of({"split.unlabeled": 50})
    answer_truly(session, 7)
    session.answer([*session.corpus.rows][-1], ["tool"], "searched", None)
    splits = prepare(dataset(), params, Recorder()).splits
    whole, places = splits.whole_pool
    assert [row.key for row in whole] == [row.key for row in before] == session.corpus.pool
    assert [whole[place] for place in places] == splits.pool
    assert splits.origins == ["data"] * 30 + ["random"] * 7 + ["searched"]


def test_a_run_reuses_what_the_page_has_read(fit, tiny_model, generators):
    settings = NO_PATTERNS | {"instruction.model": generators["t5"]}
    session = session_of(toy_settings(tiny_model) | settings)
    corpus = session.corpus
    reading = Reading(*corpus.to_read(session.labelled()), corpus.params, Recorder())
    names = [view.name.split()[0] for view in (*reading.quick(), *reading.slow())]
    assert names == ["common", "embedding", "instruction", "instruction"]
    answer_truly(session, 4)
    fit(settings)
    sizes = [len(np.load(path)) for path in Path(".pet-cache/embeddings").iterdir()]
    assert [size for size in sizes if size > 100] == [150, 150]
