"""Which pretrained models `auto` stands for."""

import pytest
from support.tokenizers import CHINESE, ROBERTA, XLMR

from pet.example import Example
from pet.models.defaults import ENGLISH, MULTILINGUAL, suited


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
