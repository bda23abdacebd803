"""Writing the user's cells beside ours, as a spreadsheet showed them and never as formulas."""

import re
from datetime import date, datetime, time, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pet.data.formats.formatted import formatted
from pet.data.formats.formulas import guard, unguard
from pet.data.formats.grid import Layout
from pet.data.formats.reading import read_records
from pet.data.writing import our_column, write_rows


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.jsonl"])
def test_a_users_column_survives_beside_ours(tmp_path, name):
    theirs = {"Label.": "a", "pet_label": "b", "pet_text_id": "c"}
    write_rows(tmp_path / name, [(theirs, {"label": "d", "text_id": "e"})])
    [(_, record)] = read_records(tmp_path / name, Layout())
    assert theirs.items() < record.items()
    assert [record[our_column(record, ours)] for ours in ("label", "text_id")] == ["d", "e"]


@given(st.text("=+-@';\t\n \"a1,", max_size=10))
def test_the_guard_leaves_no_formula_and_can_be_undone(text):
    assert unguard(guard(text)) == text
    for cell in re.split("[;\t\r\n]", guard(text)):
        assert not re.match(r' *([=@]|[+-].*[a=@+"-])', cell)


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (1234.5, "#,##0.00", "1,234.50"),
        (-1234.5, "#,##0.00\\ [$€-407]", "-1,234.50 €"),
        (-2.5, '"$"#,##0_);[Red]\\("$"#,##0\\)', "($3)"),
        (5551234, "000\\-000\\-0000", "000-555-1234"),
        (0.125, "0.0#%", "12.5%"),
        (12345.678, "0.00E+00", "12345.678"),
        (7, "@", "7"),
        (datetime(2024, 3, 4, 15, 6), "mm-dd-yy", "2024-03-04"),
        (datetime(2024, 3, 4, 15, 6), "[$-409]d\\ mmm\\ yy h:mm AM/PM;@", "4 Mar 24 3:06 PM"),
        (date(2024, 3, 4), "m/d/yyyy", "3/4/2024"),
        (time(0, 6, 7, 250_000), "mm:ss.00", "06:07.25"),
        (timedelta(hours=25, seconds=5), "[h]:mm:ss", "25:00:05"),
    ],
)
def test_a_number_format_is_rendered_as_a_spreadsheet_shows_it(value, number_format, shown):
    assert formatted(value, number_format).shown == shown


@given(st.integers(0, 10**12), st.text('0#?.,%;"\\[]_* -hms', max_size=8))
def test_no_number_format_fails(number, number_format):
    for value in (number, -number / 8, timedelta(seconds=number % 10**7), time(number % 24)):
        assert formatted(value, number_format).value == value
    assert formatted(number, "00000").shown == f"{number:05}"
