"""Turning nested records into examples, and keeping their groups whole."""

from hypothesis import given
from hypothesis import strategies as st

from pet import PetError
from pet.config.schema import Schema
from pet.data.reshaping import read_examples
from pet.data.splits import whole_groups
from pet.example import Example

JSON = st.recursive(
    st.none() | st.integers(-1, 3) | st.sampled_from(["", "a b", "a|b", "x _ y"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "b", "start", "end"]), inner)
    ),
    max_leaves=8,
)

STEPS = st.sampled_from(
    [{}, {"spans": "b"}, {"star": "b"}, {"map": {"a b": "c"}}, {"after": "_"}, {"clause": True}]
)


@given(JSON, JSON, STEPS, st.sampled_from([None, "a", "a.b"]), st.booleans())
def test_any_record_gives_examples_or_a_message(a, b, steps, rows, listed):
    derive = {"made": {"from": ["a.a", "a"]} | steps}
    schema = Schema(fields=["made"], rows=rows, derive=derive, candidates=["made"], listed=listed)
    try:
        found = [row for _, row in read_examples({"a": a, "b": b}, schema, "x:1", "Row 1")]
    except PetError as error:
        found = str(error)
    if isinstance(found, str):
        assert found.startswith("Row 1 ")
    else:
        assert all(isinstance(row.fields["made"], str) and all(row.candidates) for row in found)


@given(st.lists(st.sampled_from("abcd"), max_size=12), st.integers(0, 12))
def test_a_sample_never_divides_a_group(names, limit):
    rows = [Example(str(number), {"q": name}) for number, name in enumerate(names)]
    kept = whole_groups(rows, limit, ["q"])
    taken = [row.fields["q"] for row in kept]
    assert len(kept) <= limit
    assert all(taken.count(name) == names.count(name) for name in taken)
    assert limit < len(rows) or len(kept) == len(rows)
    assert (
        whole_groups(kept, limit // 2, ["q"]) == kept[: len(whole_groups(kept, limit // 2, ["q"]))]
    )
