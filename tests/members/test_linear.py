"""Members that are a linear head on embeddings or on words."""

import json

import numpy as np
import pytest
from support.runs import NO_PATTERNS, NO_STUDENT, POOL, TASK_FILE, pool_labels
from support.toy import PLAIN_PET, TOPICS, edit, write_rows

from pet import PetError
from pet.arrays import answered
from pet.config.params import Params
from pet.config.schema import Schema
from pet.data.label_space import LabelSpace
from pet.data.splits import Splits
from pet.example import Example
from pet.members.base import Context
from pet.members.words import WordsMember


def test_with_no_labels_descriptions_start_the_embedding_member(fit):
    settings = NO_PATTERNS | PLAIN_PET | {"split.labeled": 0, "embedding.words": 0}
    told = {label: " ".join(words) for label, words in TOPICS.items()}
    TASK_FILE.write_text(TASK_FILE.read_text() + f"descriptions: {json.dumps(told)}\n")
    assert fit(settings).result.metrics["generations"]["0"]["accuracy"] > 0.5
    edit(TASK_FILE, '"fruit": "', '"fruits": "')
    with pytest.raises(PetError, match="describes 'fruits', but the labels are"):
        fit(settings)


def words_member(texts, size=500):
    pool = [Example(str(number), {"text": text}) for number, text in enumerate(texts)]
    splits = Splits(LabelSpace(["a", "b"]), Schema(fields=["text"]), [["text"]], unlabeled=pool)
    return WordsMember.build(
        Context(splits, Params.from_preset("quick", {"embedding.words": size}))
    )


def test_words_are_found_in_any_script(tmp_path):
    [member] = words_member(["Schön, 很好!"])
    assert set(member.save(tmp_path)["vocabulary"]) == {"schön", ",", "很", "好", "!"}


def test_a_pool_without_any_word_gives_a_member_that_says_nothing():
    [member] = words_member(["", " "])
    assert not answered(member.logits(member.encode([Example("", {"text": "cat"})]))).any()


@pytest.mark.parametrize("pool", [["cat", "cat cat", "cat cat cat"], [".", ". .", ": ."], ["cat"]])
def test_a_pool_of_one_word_or_of_punctuation_trains(fit, pool):
    write_rows(POOL, [{"text": text} for text in pool])
    assert fit(NO_PATTERNS | NO_STUDENT).result.metrics["accuracy"] > 0.4
    assert np.isfinite(pool_labels()[1]).all()
