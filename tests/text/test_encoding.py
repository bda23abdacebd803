"""Patterns, truncation and label words, on real tokenizers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tokenizers import BERT, CHINESE, ROBERTA, XLMR, encoder

from pet.config.patterns import Field, Marker, Template, Text, classifier_input
from pet.errors import PetError
from pet.example import Example
from pet.text.encoding import Encoder, shorten
from pet.text.verbalizer import by_width, spell


def encode(name, template, length=128, masks=1, **row):
    return encoder(name, length).encode(Template.parse(template), [row], masks)[0]


def words(name, **verbalizer):
    return by_width(*spell(verbalizer, "p", encoder(name)))


@pytest.mark.parametrize("name", [ROBERTA, BERT, XLMR])
def test_matches_the_tokenizer_on_the_filled_pattern(name):
    tokenizer = encoder(name).tokenizer
    mask = tokenizer.mask_token
    single = encode(name, "{title}: it was {mask} news, {text}!", title="Oil", text="prices rose")
    assert single.ids.tolist() == tokenizer(f"Oil: it was {mask} news, prices rose!").input_ids
    pair = encode(name, '"{a}"? {sep} {mask} then "{b}"', a="It rains.", b="It is wet")
    stock = tokenizer('"It rains."?', f'{mask} then "It is wet"')
    assert pair.ids.tolist() == stock.input_ids
    assert pair.types.tolist() == stock.get("token_type_ids", [0] * len(pair))
    assert pair.ids[pair.read].tolist() == [tokenizer.mask_token_id]


SPECIALS = ["[MASK]", "<mask>", "</s>", "<s>", "[SEP]", "[CLS]", "<pad>", "[PAD]", "{text}", "${x}"]


@pytest.mark.parametrize("name", [ROBERTA, BERT, XLMR])
@given(st.lists(st.sampled_from([*SPECIALS, " ", "{mask}"]) | st.text(max_size=5), max_size=12))
def test_text_never_becomes_a_special_token(name, pieces):
    tokenizer = encoder(name).tokenizer
    tokens = encode(name, "{text} is {mask}.", text="".join(pieces))
    structural = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    found = [token for token in tokens.ids.tolist() if token in structural]
    assert found == [tokenizer.cls_token_id, tokenizer.mask_token_id, tokenizer.sep_token_id]
    assert tokens.ids[tokens.read].tolist() == [tokenizer.mask_token_id]


def test_special_looking_text_is_kept_whole():
    tokens = encode(ROBERTA, "{text}", text="a <mask> and {text} or ${x}")
    assert encoder(ROBERTA).tokenizer.decode(tokens.ids[1:-1]) == "a <mask> and {text} or ${x}"


@pytest.mark.parametrize("name", [ROBERTA, BERT, XLMR])
def test_only_the_text_is_shortened(name):
    template = "Review: {text} All in all, it was {mask}."
    long = encode(name, template, text=" ".join(["first", *["word"] * 599]))
    short = encode(name, template, text="first word")
    assert (len(long), long.truncated, short.truncated) == (128, True, False)
    assert long.ids.tolist()[:4] == short.ids.tolist()[:4]
    assert long.ids.tolist()[-10:] == short.ids.tolist()[-10:]


def test_the_longest_field_is_shortened_first():
    tokens = encode(BERT, "{a} : {b} {mask}", length=14, a="one two three", b="word " * 50)
    expected = "[CLS] one two three : " + "word " * 7 + "[MASK] [SEP]"
    assert encoder(BERT).tokenizer.convert_ids_to_tokens(tokens.ids.tolist()) == expected.split()


def test_a_token_shared_with_the_pattern_survives():
    tokens = encode(ROBERTA, '"{text}" {mask}', length=10, text="word " * 30 + "end.")
    assert encoder(ROBERTA).tokenizer.decode(tokens.ids).endswith('."<mask></s>')


def test_a_pattern_with_no_room_for_text_is_refused():
    with pytest.raises(PetError, match="Raise max_length"):
        encode(BERT, "one two three four five six {mask} {text}", length=8, text="x")


@given(st.lists(st.integers(0, 40), min_size=1, max_size=5), st.integers(0, 120))
def test_shorten_equals_removing_one_token_at_a_time(lengths, budget):
    plain = list(lengths)
    while sum(plain) > budget:
        plain[plain.index(max(plain))] -= 1
    kept = shorten(lengths, budget)
    assert sorted(kept) == sorted(plain)
    assert all(after <= before for after, before in zip(kept, lengths, strict=True))


@given(st.text(st.characters(exclude_characters="\xa0"), max_size=20))
def test_doubled_braces_are_literal(text):
    parts = Template.parse(text.replace("{", "{{").replace("}", "}}") + " {a}{mask}").parts
    assert parts[-2:] == (Field("a"), Marker.MASK)
    assert "".join(part.text for part in parts[:-2] if isinstance(part, Text)) == text + " "


def test_the_classifier_reads_a_pair_only_where_fields_are_separated():
    def read(*sources):
        return classifier_input([Template.parse(source) for source in sources])

    assert read("{mask}: {title} {text}", "{text} {mask}") == [["title", "text"]]
    assert read("Just {mask}!{sep}{text}") == [["text"]]
    assert read("{b} {a} {mask}", "{a}{sep}{mask}, {b}") == [["a"], ["b"]]


def test_a_word_is_tokenized_after_a_space_and_keeps_every_piece():
    tokenizer = encoder(ROBERTA).tokenizer
    one, several = words(ROBERTA, a=["Society"], b=["Zymurgy"])
    assert tokenizer.convert_ids_to_tokens(one.tokens[0].tolist()) == ["ĠSociety"]
    assert several.width > 1
    assert tokenizer.decode(several.tokens[0]) == " Zymurgy"


def test_every_chinese_character_counts():
    two, three = words(CHINESE, a=["体育"], b=["财经"], c=["房地产"])
    assert (two.tokens.shape, three.tokens.shape) == ((2, 2), (1, 3))


def test_a_label_averages_its_words_across_lengths():
    one, two = words(BERT, good=["good", "very good"], bad=["bad"])
    assert one.weights.tolist() == [[0.5, 0], [0, 1]]
    assert two.weights.tolist() == [[0.5, 0]]


def test_words_that_the_model_cannot_tell_apart_are_refused():
    with pytest.raises(PetError, match=r"'US' of the label 'country'.*'us' of the label 'we'"):
        words(BERT, country=["US"], we=["us"])
    with pytest.raises(PetError, match=r"'🦜' of the label 'bird'.*\[UNK\]"):
        words(BERT, bird=["🦜"], fish=["fish"])


@pytest.mark.parametrize("name", [ROBERTA, XLMR, CHINESE])
@pytest.mark.parametrize("source", ['{title}: "{text}"?{mask}', "{mask} {title}{sep}{text}"])
def test_shortcuts_give_the_tokens_of_the_long_way(monkeypatch, name, source):
    rng = np.random.default_rng(0)
    words = ["a", "cat.", "unbelievably", "体育", "</s>", "[SEP]", "\u200b", "é", "\n", "", "--"]
    rows = [
        {
            key: " ".join(rng.choice(words, rng.choice([0, 2, 9, 30, 200])))
            for key in ("title", "text")
        }
        for _ in range(150)
    ]
    short, template = Encoder(encoder(name).tokenizer, 24), Template.parse(source)
    quick = short.encode(template, rows)
    monkeypatch.setattr("pet.text.encoding._CHARACTERS_IF_SHORT", -1)
    monkeypatch.setattr("pet.text.encoding._clipped", lambda texts, _: texts)
    assert {tokens.truncated for tokens in quick} == {True, False}
    for ours, plain in zip(quick, short.encode(template, rows), strict=True):
        for part in ("ids", "types", "read", "truncated"):
            assert np.array_equal(getattr(ours, part), getattr(plain, part))


@pytest.mark.parametrize("name", [BERT, ROBERTA])
@given(st.integers(1, 20), st.integers(1, 20), st.integers(0, 20))
def test_the_documented_join_is_what_the_classifier_reads(name, first, second, title):
    row = {
        "t": " ".join(["up"] * title),
        "a": " ".join(["one"] * first),
        "b": " ".join(["two"] * second),
    }
    ours, text = encoder(name, 16), f"{row['t']} {row['a']}".strip()
    layouts = [["t", "a"]], [["t", "a"], ["b"]]
    [(single,)], [(pair,)] = (ours.encode_joined(each, [Example("", row)]) for each in layouts)
    assert single.ids.tolist() == ours.tokenizer(text, truncation=True, max_length=16).input_ids
    assert (
        pair.ids.tolist()
        == ours.tokenizer(text, row["b"], truncation=True, max_length=16).input_ids
    )
