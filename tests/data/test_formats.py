"""Exports of other programs: encodings, stray quotes, shapes of JSON, sheets and folders."""

import csv
import gzip
import io
import json
import tracemalloc
import zipfile
from pathlib import Path

import openpyxl
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.toy import ROOT, Recorder

from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.data.formats import delimited, json_files, reading
from pet.data.formats.delimited import read_delimited
from pet.data.formats.grid import Layout
from pet.data.formats.reading import read_records
from pet.errors import PetError

CASES = ROOT / "tests/cases"
ROWS = [
    ("I didn’t order the café crème for €5", "billing"),
    ("My parcel never came to the house", "shipping"),
    ("Please refund the second payment", "billing"),
    ("The courier left it in the rain", "shipping"),
    ("I cannot log in to my account", "account"),
    ("Where is the invoice for March", None),
    ("Reset my password as soon as possible", None),
]
FRAME = pandas.DataFrame(ROWS, columns=["text", "label"])


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(path, **data):
    """Each text of the file with its label, as training reads them."""
    task = Task.parse({"data": {"labeled": str(path)} | data}, "task")
    found = load_dataset(task, Recorder())
    return [(*row.fields.values(), row.label) for row in found.labeled + (found.unlabeled or [])]


def read(path, *wanted, **layout):
    return [record for _, record in read_records(Path(path), Layout(wanted, **layout))]


def write(name, value):
    Path(name).write_text(value if isinstance(value, str) else json.dumps(value))
    return name


@pytest.mark.parametrize(
    "name",
    [
        "utf16.csv",
        "tickets.csv.gz",
        "wrapped.json",
        "pandas-default.json",
        "sheets-hidden-old-copy.xlsx",
        "vlookup-NA.xlsx",
    ],
)
def test_an_export_gives_its_rows(name):
    assert load(CASES / name) == ROWS


def test_a_workbook_with_macros_and_a_packed_json_file():
    FRAME.to_excel("a.xlsx")
    FRAME.to_json("a.JSONL.GZ", orient="records", lines=True, compression="gzip")
    assert load(Path("a.xlsx").rename("a.xlsm")) == load("a.JSONL.GZ") == ROWS


@pytest.mark.parametrize("content", [b"text\n", gzip.compress(b"text\n" * 999)[:-12]])
def test_a_broken_gzip_file_is_refused(content):
    Path("a.csv.gz").write_bytes(content)
    with pytest.raises(PetError, match="not a whole gzip file"):
        load("a.csv.gz")


def test_a_packed_file_is_measured_unpacked(monkeypatch):
    Path("a.csv.gz").write_bytes(gzip.compress(b"\n" * 5000))
    assert reading.data_size(Path("a.csv.gz")) == 5000
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 100)
    assert reading.data_size(Path("a.csv.gz")) == 101


def test_another_encoding_is_read_once_it_is_named():
    path = CASES / "cp1252-semicolon.csv"
    with pytest.raises(PetError, match=r"row 2, is not UTF-8.*--encoding \(data\.encoding"):
        load(path)
    assert read(path, encoding="cp1252")[0]["text"] == ROWS[0][0]
    assert read(CASES / "utf16.csv", encoding="cp1252")[0]["text"] == ROWS[0][0]
    for unknown in ("western", "hex"):
        with pytest.raises(PetError, match="no known encoding"):
            read(path, encoding=unknown)


def test_stray_quotes_in_a_tsv_lose_no_row():
    lines = (CASES / "quotes-unescaped.tsv").read_text().splitlines()[1:]
    texts = [text for text, _ in load(CASES / "quotes-unescaped.tsv")]
    assert texts == [line.partition("\t")[0] for line in lines]


TEXTS = st.text(st.sampled_from('ab ,"'), max_size=6).filter(
    lambda text: text.strip() and not text.strip()[0] == text.strip()[-1] == '"'
)


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=6))
def test_a_tsv_without_quoting_is_read_as_it_stands(rows):
    lines = ["x\ty\n", *(f"{x}\t{y}\n" for x, y in rows)]
    found = list(read_delimited("file", iter(lines), Layout(["x", "y"])))
    assert found == [(number, {"x": x, "y": y}) for number, (x, y) in enumerate(rows, 2)]


def test_a_quote_that_may_be_stray_stops():
    write("a.tsv", 'text\tlabel\n"one\ta\ntwo\nthe 27"\tb\n')
    with pytest.raises(PetError, match=r"row 2, .* could be one row or several"):
        read("a.tsv")


def test_a_csv_keeps_quotes_that_enclose_no_cell():
    write("a.csv", 'text,label\n"Yes, sir" he said,"a"\n')
    assert read("a.csv") == [{"text": '"Yes, sir" he said', "label": "a"}]


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values"])
def test_each_of_pandas_layouts(orient, indent):
    FRAME.to_json("a.json", orient=orient, indent=indent)
    assert load("a.json", columns=["text", "label"] if orient == "values" else None) == ROWS


@pytest.mark.parametrize(
    "document",
    [
        FRAME.to_dict("records"),
        FRAME.to_dict("list"),
        {"description": "March", "tags": [{"id": 1}], "items": FRAME.to_dict("records"), "n": 7},
    ],
)
def test_json_that_python_dumped(document):
    assert load(write("a.json", document)) == ROWS


@pytest.mark.parametrize("indent", [None, 1])
def test_one_json_object_with_a_text_is_one_row(indent):
    row = {"text": "a", "entities": [{"text": "b"}]}
    assert read(write("a.json", json.dumps(row, indent=indent)), "text") == [row]
    nested = {"data": [{"text": "a"}]}
    assert read(write("a.json", json.dumps(nested, indent=indent)), nested="data") == [nested]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"train": [{"text": "a"}], "test": [{"text": "b"}]}, "several lists .* 'train', 'test'"),
        ({"a": {"b": "c"}}, "name its rows or its columns"),
    ],
)
def test_ambiguous_json_stops(document, message):
    with pytest.raises(PetError, match=message):
        read(write("a.json", document))


@given(st.lists(st.text('NaN"\\ ,') | st.just(float("nan")), max_size=8), st.integers(3, 9))
def test_nan_is_a_gap_wherever_a_long_line_is_cut(values, size):
    text = json.dumps([{"text": value} for value in values])
    pieces = (text[at : at + size] for at in range(0, len(text), size))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_files, "MAX_LINE_CHARACTERS", size)
        found = [row["text"] for _, row in json_files.read_json_document("a", pieces, Layout())]
    assert found == [value if isinstance(value, str) else None for value in values]


@pytest.mark.parametrize("depth", [101, 1000, 100_000])
@pytest.mark.parametrize(
    ("name", "frame"), [("a.jsonl", "%s"), ("a.json", "[%s]"), ("a.json", '{"data": [%s]}')]
)
def test_deep_json_is_refused_in_little_memory(name, frame, depth):
    write(name, frame % f'{{"text": "a", "more": {"[" * depth}{"]" * depth}}}')
    tracemalloc.start()
    with pytest.raises(PetError, match="over 100 levels deep"):
        read(name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000_000


def test_only_json_that_must_be_held_whole_has_a_size_limit(monkeypatch):
    monkeypatch.setattr(json_files, "MAX_JSON_CHARACTERS", 300)
    write("table.json", json.dumps({"data": FRAME.to_dict("records")}, indent=1))
    FRAME.to_json("columns.json", indent=1)
    assert load("table.json") == ROWS
    with pytest.raises(PetError, match="stored by column, of over 300 characters"):
        load("columns.json")


def annotation(extra=None, **choices):
    results = [{"from_name": name, "value": {"choices": given}} for name, given in choices.items()]
    return {"result": results} | (extra or {})


def label_studio(*annotated):
    tasks = [{"id": 1, "data": {"text": "t"}, "annotations": list(each)} for each in annotated]
    return write("a.json", tasks)


def test_a_label_studio_export_is_read_whole():
    tasks = json.loads((CASES / "label-studio.json").read_text())
    rows = load(CASES / "label-studio.json")
    assert sorted(text for text, _ in rows) == sorted(task["data"]["text"] for task in tasks)
    assert sum(label is None for _, label in rows) == sum(not t["annotations"] for t in tasks) > 0
    assert {label for _, label in rows} == {"billing", "shipping", "account", None}


def test_label_studio_annotations():
    name = label_studio(
        [annotation(topic=["a"]), annotation(topic=["a"])],
        [annotation(topic=["a", "b"])],
        [annotation({"was_cancelled": True}, topic=["a"])],
        [annotation(topic=["a"]), annotation({"ground_truth": True}, topic=["b"])],
    )
    assert [row["label"] for row in read(name, "label")] == [["a"], ["a", "b"], None, ["b"]]
    with pytest.raises(PetError, match="row 1, has annotations that disagree"):
        read(label_studio([annotation(topic=["a"]), annotation(topic=["b"])]), "label")
    name = label_studio([annotation(topic=["a"], mood=["sad"])])
    assert read(name, "mood") == [{"id": 1, "text": "t", "mood": ["sad"]}]
    with pytest.raises(PetError, match="several questions: 'topic', 'mood'"):
        read(name, "label")


@pytest.mark.parametrize("name", ["sheets-legend-wins.xlsx", "sheets-two-months.xlsx"])
def test_several_likely_sheets_stop(name):
    with pytest.raises(PetError, match=r"several sheets .* --sheet"):
        load(CASES / name)


def test_a_sheet_is_chosen_by_its_name_or_its_columns():
    assert len(read(CASES / "sheets-two-months.xlsx", sheet="feb")) == 3
    assert len(read(CASES / "sheets-hidden-old-copy.xlsx", sheet="old")) == 3
    assert len(read(CASES / "sheets-legend-wins.xlsx", "Customer message")) == 7
    with pytest.raises(PetError, match="no sheet 'Mar'; its sheets are 'Jan', 'Feb'"):
        read(CASES / "sheets-two-months.xlsx", sheet="Mar")


def test_a_label_is_the_value_of_its_cell_in_any_number_format():
    book = openpyxl.Workbook()
    for row in (["text", "label"], ["good", 1], ["bad", 0], ["so so", "#DIV/0!"]):
        book.active.append(row)
    book.active["B2"].number_format = "0.00"
    book.save("a.xlsx")
    assert load("a.xlsx") == [("good", "1"), ("bad", "0"), ("so so", None)]


def test_a_folder_for_each_label():
    for number, (text, label) in enumerate(ROWS):
        Path("texts", label or "unlabeled").mkdir(parents=True, exist_ok=True)
        Path("texts", label or "unlabeled", f"{number}.txt").write_text(text + "\n", "utf-16")
    Path("texts/billing/.DS_Store").write_bytes(b"\0\xff")
    assert set(load("texts")) == set(ROWS)
    assert read("texts")[0] == {"file": "account/4.txt", "text": ROWS[4][0], "label": "account"}
    with pytest.raises(PetError, match=r"one folder for each label.*texts/account/4\.txt"):
        read(".")


def test_long_texts_are_read_without_raising_the_process_limit(tmp_path):
    text = 'One, "two"\n' + "three, " * 30_000 + "\nfour"
    with (path := tmp_path / "long.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([[text, "a"], ["five", "b"]])
    before = csv.field_size_limit(1000)
    try:
        rows = [row for _, row in read_records(path, Layout(columns=["text", "label"]))]
        assert csv.field_size_limit() == 1000
    finally:
        csv.field_size_limit(before)
    assert rows == [{"text": text, "label": "a"}, {"text": "five", "label": "b"}]


@given(st.text('a ,,""\n', max_size=40))
def test_rows_and_cells_end_where_the_csv_module_ends_them(text):
    lines = io.StringIO(text)
    rows = ["".join(delimited._quoted_lines(line, lines, ",")) for line in lines]
    expected = csv.reader(io.StringIO(text), skipinitialspace=True)
    assert [len(delimited._raw_cells(row, ",")) for row in rows] == [len(x) or 1 for x in expected]


def test_an_archive_that_is_no_workbook_is_refused_with_the_reason(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "letter.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    with pytest.raises(PetError, match="no valid workbook part"):
        list(read_records(path, Layout()))
