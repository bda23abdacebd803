"""Which pretrained models `auto` stands for."""

import pytest
from support.tokenizers import CHINESE, ROBERTA, XLMR

from pet.config.params import Params
from pet.config.schema import Schema
from pet.data.label_space import LabelSpace
from pet.data.splits import Splits
from pet.example import Example
from pet.models.defaults import ENGLISH, MULTILINGUAL, cloze_model, instruction_model, suited


@pytest.mark.parametrize(
    ("text", "model", "expected"),
    [
        ("My parcel has not arrived, and the tracking page shows nothing.", ROBERTA, ENGLISH),
        ("Mein Paket ist nicht angekommen, und die Seite zeigt nichts an.", ROBERTA, MULTILINGUAL),
        ("我的包裹还没有到", XLMR, MULTILINGUAL),
        ("我的包裹还没有到", CHINESE, CHINESE),
    ],
)
def test_the_automatic_student_suits_the_language(text, model, expected):
    assert suited([ENGLISH], "", model, [Example("pool:1", {"text": text})]) == [expected]


def splits_of(text, labels=2):
    space, pool = LabelSpace(list(map(str, range(labels)))), [Example("", {"text": text})]
    return Splits(space, Schema(fields=["text"]), [["text"]], unlabeled=pool)


@pytest.mark.parametrize(
    ("text", "cloze", "instruction"),
    [
        ("My parcel has not arrived.", ROBERTA, "google/flan-t5-base"),
        ("Hepatotoxicity in a patient with flucloxacillin", ROBERTA, "google/flan-t5-base"),
        ("Mein Paket ist nicht angekommen, und die Seite zeigt nichts an.", XLMR, None),
        ("我的包裹还没有到", CHINESE, None),
        ("荷物がまだ届いていません", XLMR, None),
    ],
)
def test_the_automatic_members_suit_the_language(text, cloze, instruction):
    splits, params = splits_of(text), Params.from_preset("quick")
    assert (cloze_model(splits, params), instruction_model(splits, params)) == (cloze, instruction)


@pytest.mark.parametrize(
    ("preset", "labels", "expected"),
    [("best", 2, "google/flan-t5-large"), ("quick", 77, None)]
    + [(preset, 2, None) for preset in ("fast", "classic", "paper")],
)
def test_which_presets_ask_a_question(preset, labels, expected):
    splits = splits_of("My parcel has not arrived.", labels)
    assert instruction_model(splits, Params.from_preset(preset)) == expected
