"""What each kind of masking hides, on real tokenizers."""

from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tokenizers import BERT, CHINESE, ROBERTA, XLMR, encoder

from pet.config.patterns import Template
from pet.text.masking import Masker

KINDS = ["token", "whole_word", "span"]


def encode(name, text, template="{text} It was {mask} news"):
    return encoder(name).encode_widths(Template.parse(template), [{"text": text}], [[2]], True)[0][
        0
    ]


def words_of(name, tokens):
    """The input's words, without the special tokens."""
    tokenizer = encoder(name).tokenizer
    parts = np.split(tokens.ids, np.flatnonzero(tokens.starts)[1:])
    spelt = (tokenizer.decode(part, skip_special_tokens=True) for part in parts)
    return [word.replace(" ", "") for word in spelt if word]


@pytest.mark.parametrize("kind", KINDS)
def test_rates(kind):
    tokenizer = encoder(ROBERTA).tokenizer
    tokens = encode(ROBERTA, "one zymurgy three antidisestablishmentarian five " * 4)
    masker, rng, draws = Masker(tokenizer, kind), np.random.default_rng(0), 3000
    before, after, times = [], [], np.zeros(len(tokens))
    for _ in range(draws):
        masked, truth = masker(tokens, rng)
        assert truth.tolist() == tokens.ids[masked.read].tolist()
        assert set(np.flatnonzero(masked.ids != tokens.ids)) <= set(masked.read)
        before += truth.tolist()
        after += masked.ids[masked.read].tolist()
        times[masked.read] += 1
    special = np.isin(tokens.ids, tokenizer.all_special_ids)
    assert special.sum() == 4
    assert not times[special].any()
    assert times[~special].mean() / draws == pytest.approx(0.15, abs=0.004)
    assert times[~special].min() / draws > 0.1
    assert np.mean(np.array(after) == tokenizer.mask_token_id) == pytest.approx(0.8, abs=0.02)
    assert np.mean(np.array(after) == before) == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("name", [ROBERTA, BERT, XLMR])
def test_word_boundaries_come_from_the_tokenizer(name):
    found = words_of(name, encode(name, "zymurgy is antidisestablishmentarian"))
    expected = ["zymurgy", "is", "antidisestablishmentarian", "it", "was", "news"]
    assert [word.lower() for word in found] == expected


@pytest.mark.parametrize("name", [CHINESE, ROBERTA])
def test_chinese_is_segmented(name):
    tokens = encode(name, "我们喜欢房地产新闻", "{mask}{text}")
    assert words_of(name, tokens) == ["我们", "喜欢", "房地产", "新闻"]


@given(st.text("abq z房产股票.", max_size=60), st.integers(0, 99))
def test_a_word_is_hidden_whole_or_not_at_all(text, seed):
    tokens, masker = encode(BERT, text), Masker(encoder(BERT).tokenizer, "whole_word")
    ordinary = ~np.isin(tokens.ids, encoder(BERT).tokenizer.all_special_ids)
    chosen = np.isin(np.arange(len(tokens)), masker(tokens, np.random.default_rng(seed))[0].read)
    inside = np.flatnonzero(~tokens.starts[1:] & ordinary[1:] & ordinary[:-1])
    assert (chosen[inside] == chosen[inside + 1]).all()


def test_spans_are_longer_than_chance_makes_runs_of_tokens():
    tokens, rng = encode(BERT, "one two three four five " * 20), np.random.default_rng(0)

    def mean_run(kind):
        masker = Masker(encoder(BERT).tokenizer, kind)
        reads = (masker(tokens, rng)[0].read for _ in range(300))
        runs = (groupby(read - np.arange(len(read))) for read in reads)
        return np.mean([len(list(run)) for each in runs for _, run in each])

    assert mean_run("token") < 1.3
    assert 4 < mean_run("span") < 6
