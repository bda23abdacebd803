"""Files as people save them, and the files that we write."""

import csv
import io
import json
import re
import resource
import subprocess
import sys
import tracemalloc
import zipfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.toy import Recorder, read_rows

from pet.config.task import Task, label_words
from pet.data import limits
from pet.data.dataset import load_dataset
from pet.data.formats.delimited import read_delimited
from pet.data.formats.grid import Layout
from pet.data.formats.reading import read_records
from pet.data.writing import write_predictions
from pet.errors import PetError

CLEAN = (
    'body,topic\n"late, again",ship\n"two\nlines",bill\ncafé; bar,bill\nno label yet,\nlost,ship\n'
)
ROWS = [("late, again", "ship"), ("two\nlines", "bill"), ("café; bar", "bill"), ("lost", "ship")]
FRAME = pandas.read_csv(io.StringIO(CLEAN))
ANSWER = {"label": "=a", "probabilities": {"=a": 0.75, "b": 0.25}}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(name, content=None, observer=None, patterns=True, labels=None, **data):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    task = {"data": {"labeled": name, "label_column": "topic"} | data, "labels": labels}
    task["patterns"] = {"p": "{mask} {body}"} if patterns else {}
    return load_dataset(Task.parse(task, "task"), observer or Recorder())


def assert_clean(data):
    assert [(row.fields["body"], row.label) for row in data.labeled] == ROWS
    assert [row.fields["body"] for row in data.unlabeled] == ["no label yet"]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        FRAME.to_csv(sep=";"),
        FRAME.to_csv(sep="\t", index=False, quoting=csv.QUOTE_ALL),
        "Tickets, March,\n,\n" + CLEAN,
        "sep=,\n" + CLEAN,
        CLEAN.replace("ship\n", "ship\n\n,\n"),
        CLEAN.replace("body,topic", " Body , TOPIC,"),
        CLEAN.replace('",', '" , ').replace("lost,", " lost , "),
        CLEAN.replace("lost,ship", "body,topic\nlost,ship"),
        CLEAN.replace("yet,", "yet"),
    ],
)
def test_a_csv_however_it_was_saved(content):
    assert_clean(load("a.csv", content))


def test_every_format():
    FRAME.to_excel("a.xlsx", startrow=2, startcol=1, index=False)
    FRAME.to_parquet("a.parquet")
    FRAME.to_json("a.json", orient="records", indent=2)
    FRAME.to_json("a.jsonl", orient="records", lines=True)
    FRAME.to_json("lines.json", orient="records", lines=True)
    FRAME.to_csv("a.TSV", sep="\t")
    for name in ("a.xlsx", "a.parquet", "a.json", "a.jsonl", "lines.json", "a.TSV"):
        assert_clean(load(name))


CELLS = (
    st.text(st.sampled_from('ab é,;\t|"\n='), min_size=1, max_size=8).map(str.strip).filter(bool)
)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=8), st.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_writes_is_read_back(rows, separator):
    # In a TSV, such a text looks like a stray quote that swallows the next row.
    assume(separator != "\t" or not any("\t" in "".join(r) and "\n" in "".join(r) for r in rows))
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=separator).writerows([("x", "y"), *rows])
    text.seek(0)
    found = list(read_delimited("file", text, Layout(["x", "y"])))
    assert found == [(number, {"x": x, "y": y}) for number, (x, y) in enumerate(rows, 2)]


def test_commas_in_a_file_of_one_column_are_text():
    for name, header in (("a.csv", "Body\n"), ("a.txt", "")):
        Path(name).write_text(header + "late, again\n\nlost; sadly, so\n")
        texts = [
            value for _, row in read_records(Path(name), Layout(["body"])) for value in row.values()
        ]
        assert texts == ["late, again", "lost; sadly, so"]


def test_a_label_in_another_case_is_the_same_label():
    content = "body,topic\na,Ship\nb,ship \nc,ＳＨＩＰ.\nd,Ship\ne,bill\n"
    assert load("a.csv", content).labels == ["bill", "Ship"]
    assert {row.label for row in load("a.csv", labels=["shiP", "Bill"]).labeled} == {"shiP", "Bill"}


def test_labels_in_a_csv_stay_as_typed():
    typed = ["01", "1", "2", "NA", "No", "null", "Yes"]
    assert load("a.csv", "body,topic\n" + "".join(f"t{x},{x}\n" for x in typed)).labels == typed


def test_no_header_and_numbers_for_labels():
    Path("pool.csv").write_text("third\n")
    options = {"columns": ["topic", "body"], "label_names": {"2": "Sports", "1": "World"}}
    data = load("a.csv", '"1","first, text"\n"2","second"\n', unlabeled="pool.csv", **options)
    assert data.labels == ["Sports", "World"]
    assert [(r.fields["body"], r.label) for r in data.labeled] == [
        ("first, text", "World"),
        ("second", "Sports"),
    ]
    assert data.unlabeled[0].fields == {"body": "third"}
    pandas.DataFrame({"body": list("abc"), "topic": [1, None, 2]}).to_parquet("a.parquet")
    assert load("a.parquet").labels == ["1", "2"]


def test_rows_that_are_not_used_are_reported():
    observer = Recorder()
    load("a.csv", "My title\n" + CLEAN + ",ship\n", observer)
    assert observer.said("the header is row 2")
    assert observer.said("left out 1 row(s) with no text, first row 8")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN + "one, two,ship\n", "a.csv, row 7, has 3 cells for 2 columns"),
        ("a.csv", CLEAN + '"open,ship\nnext,bill\n', "a.csv, row 7, opens a double quote"),
        ("a.csv", 'body,topic\n"open,ship\nb,bill\n"c, d",bill\n', "row 2, opens a double quote"),
        ("a.csv", b"body,topic\na,b\ncaf\xe9,c\n", "a.csv, row 3, is not UTF-8"),
        ("a.csv", "body,topic\na\0b,c\n", "a.csv, row 2, is not UTF-8"),
        ("a.csv", "body,topic,body\na,b,c\n", "two columns named 'body'"),
        ("a.csv", "Body,topic,BODY\na,b,c\n", "either could be 'body'"),
        ("a.csv", "question;topic\na;b\n", "no 'body'; its columns are 'question', 'topic'"),
        ("a.csv", "", "holds no texts"),
        ("a.jsonl", '{"body": "a"}\n{"body": \n', "a.jsonl, row 2, is not JSON"),
        ("a.jsonl", '{"body": "\\ud83d"}\n', "row 1, has a broken character"),
        ("a.json", '[{"body": "a"}, {"body": ]', "is not JSON"),
        ("a.json", "[1]", "row 1, should be an object"),
        ("a.xlsx", CLEAN, "not a readable workbook"),
        ("a.parquet", CLEAN, "not a readable Parquet file"),
        ("a.doc", CLEAN, "Cannot read a.doc as 'doc'"),
    ],
)
def test_a_bad_file_names_the_file_row_and_cause(name, content, message):
    with pytest.raises(PetError, match=re.escape(message)):
        load(name, content)


def test_the_sheet_with_the_columns_is_read_unless_two_have_them():
    with pandas.ExcelWriter("a.xlsx") as book:
        pandas.DataFrame({"notes": ["hello"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="March")
    assert_clean(load("a.xlsx"))
    with pandas.ExcelWriter("a.xlsx", engine="openpyxl", mode="a") as book:
        FRAME.to_excel(book, sheet_name="April")
    with pytest.raises(PetError, match=r"several sheets .* 'March', 'April'"):
        load("a.xlsx")


@pytest.mark.parametrize(
    ("header", "fields"),
    [
        ("id,when,Subject,Body", ["Subject", "Body"]),
        ("id,when,premise,claim", ["premise", "claim"]),
    ],
)
def test_a_task_without_patterns_finds_the_text(header, fields):
    rows = "".join(
        f"{i},2024-01-0{i} 10:00,word {i} and more,it is text {i},{i % 2}\n" for i in range(6)
    )
    data = load("a.csv", f"{header},topic\n{rows}", patterns=False)
    assert data.task.fields == fields
    assert len(data.task.patterns) >= 3


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("card_not_working", "card not working"),
        ("AddToPlaylist", "add to playlist"),
        ("lostATMCard", "lost ATM card"),
        ("REFUND_REQUEST", "refund request"),
        ("Sci/Tech", "Sci/Tech"),
        ("New York", "New York"),
        ("iPhone", "iPhone"),
        ("体育", "体育"),
    ],
)
def test_words_from_a_label_name(name, words):
    assert label_words(name) == words


def oversized(name):
    with open(name, "wb") as file:
        if name == "size.csv":
            file.truncate(limits.MAX_FILE_BYTES + 1)
        elif name == "text.csv":
            file.write(b"text,label\n" + b"a" * (limits.MAX_TEXT_CHARACTERS + 1) + b",x\n")
        elif name == "line.jsonl":
            file.write(b'{"text": "' + b"a" * 3 * limits.MAX_LINE_CHARACTERS)
        elif name == "labels.csv":
            file.write(b"text,label\n" + b"".join(b"t,%d\n" % i for i in range(100_000)))
        else:
            archive = zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
            with archive, archive.open("xl/sharedStrings.xml", "w") as entry:
                for _ in range(limits.MAX_FILE_BYTES // 10**7 + 1):
                    entry.write(bytes(10**7))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("size.csv", "over the limit for training"),
        ("text.csv", "row 2, has over 1,000,000 characters"),
        ("line.jsonl", "row 1, is over 10,000,000 characters"),
        ("labels.csv", "over 1,000 different labels"),
        ("bomb.xlsx", "unpacks to over"),
    ],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(name, message, monkeypatch):
    oversized(name)
    Path("task.yaml").write_text(f"data: {{labeled: {name}}}")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # Its buffers grow with the machine's cores.
    done = subprocess.run(
        [sys.executable, "-m", "pet.stages", "check", "task.yaml"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert message in done.stderr


def test_a_task_file_cannot_run_code_or_explode():
    Path("a.yaml").write_text("labels: !!python/object/apply:os.mkdir [made]")
    assert Task.load(Path("a.yaml")).labels == ["made"]
    assert not Path("made").exists()
    laughs = "".join(f"k{i}: &k{i} [{f'*k{i - 1}, ' * 9}]\n" for i in range(1, 12))
    Path("a.yaml").write_text(f"k0: &k0 [x]\n{laughs}labels: *k11")
    with pytest.raises(PetError, match="should be a valid string"):
        Task.load(Path("a.yaml"))


def test_written_rows_keep_their_columns_order_and_types():
    Path("in.jsonl").write_text('{"id": 7, "label": "x", "w": 1.5}\n{"id": 8, "more": [1]}\n')
    for name in ("out.jsonl", "out.json", "out.csv"):
        rows = ((record, ANSWER) for _, record in read_records(Path("in.jsonl"), Layout()))
        write_predictions(Path(name), rows)
    ours = {"predicted_label": "=a", "probabilities": ANSWER["probabilities"]}
    expected = [{"id": 7, "label": "x", "w": 1.5} | ours, {"id": 8, "more": [1]} | ours]
    assert read_rows("out.jsonl") == json.loads(Path("out.json").read_text()) == expected
    assert Path("out.csv").read_text().splitlines() == [
        "id,label,w,more,predicted_label,probability_=a,probability_b",
        "7,x,1.5,,'=a,0.75,0.25",
        "8,,,[1],'=a,0.75,0.25",
    ]


def test_formulas_stay_text_in_spreadsheets():
    texts = [
        "=cmd()",
        "+1+cmd()",
        " @SUM(A1)",
        "-2+3",
        "-5",
        "<r>é</r>",
        "{=1}",
        "http://x.example",
    ]
    rows = [({"=head": text, "day": datetime(2024, 1, 2)}, ANSWER) for text in texts]
    write_predictions(Path("out.csv"), rows)
    with open("out.csv", encoding="utf-8-sig") as file:
        written = [row[0] for row in csv.reader(file)]
    assert written == ["'" + text for text in ["=head", *texts[:4]]] + texts[4:]
    write_predictions(Path("out.xlsx"), rows)
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [(c.value, c.data_type) for c in sheet["A"]] == [(t, "s") for t in ["=head", *texts]]
    assert [cell.value for cell in sheet[2]][1:] == [datetime(2024, 1, 2), "=a", 0.75, 0.25]


def test_a_failure_leaves_the_old_output():
    def rows():
        yield {"text": "a"}, ANSWER
        raise PetError("a bad row")

    Path("out.csv").write_text("old")
    with pytest.raises(PetError, match="a bad row"):
        write_predictions(Path("out.csv"), rows())
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.csv", "old")]


@pytest.mark.parametrize("name", ["in.csv", "in.json", "in.jsonl"])
def test_memory_does_not_grow_with_the_rows(name):
    peaks = []
    for count in (1000, 10_000):
        frame = pandas.DataFrame({"text": [f"row {i} " * 20 for i in range(count)]})
        if name == "in.csv":
            frame.to_csv(name)
        elif name == "in.json":
            frame.to_json(name, orient="records", indent=1)
        else:
            frame.to_json(name, orient="records", lines=True)
        tracemalloc.start()
        rows = ((record, ANSWER) for _, record in read_records(Path(name), Layout(["text"])))
        write_predictions(Path("out.csv"), rows)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
