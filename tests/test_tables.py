"""CSV and TSV, read and written."""

import csv
import gzip
import io
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rvnn_core.datasets.table import Table, write_table
from rvnn_core.errors import InputError
from rvnn_core.trees import textfile

CLEAN = 'text,label\n"good, ""very""\n\ngood",NA\nbad,007\n'
ROWS = [['good, "very"\n\ngood', "NA"], ["bad", "007"]]
repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table.csv"


def cells(path, text, columns=("text", "label"), **options):
    path.write_bytes(text.encode())
    table = Table(path, columns, **options)
    return [[row.cells[table.index(column)] for column in columns] for row in table]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("; ", ", "),
        CLEAN.replace(",", "\t").replace("\t ", ", ").rstrip(),
        'Reviews, "spring\n,\n' + CLEAN.replace("text,label", '" Text ", LABEL').replace("NA\n", "NA\n,\n\n"),
        CLEAN.replace("label", "label,,").replace("007", " 007 ,,,"),
    ],
    ids=["clean", "excel", "declared", "tabs", "title", "padded"],
)
def test_tables_read_alike(path, text):
    assert cells(path, text) == ROWS


def test_one_column_has_no_separator_and_may_keep_its_blank_rows(path):
    text = 'Review\nslow, dull; long\n\n"a, b"\n""\n padded \n'
    assert cells(path, text, [("text", "review")]) == [["slow, dull; long"], ["a, b"], ["padded"]]
    rows = list(Table(path, keep_blank=True, strip=False))
    assert rows == [(2, ["slow, dull; long"]), (3, [""]), (4, ["a, b"]), (5, [""]), (6, [" padded "])]


@pytest.mark.parametrize("texts", [['"Up," she said', 'a 5" nail'], ['"never closed', "b"], ['"starts', "b", 'ends"']])
def test_quotation_marks_that_quote_no_cell_are_text(path, texts):
    text = "label\ttext\n" + "".join(f"1\t{text}\n" for text in texts)
    assert cells(path, text) == [[text, "1"] for text in texts]


def test_a_long_cell(path):
    assert cells(path, f'text,label\n"{"a," * 200_000}",1\n') == [["a," * 200_000, "1"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "slow, dull,1\n", "line 6 has 3 fields, but the header has 2; put a cell that holds ','"),
        (CLEAN + "slow\n", "line 6 has 1 fields"),
        ("body,stars\n", "no header with the columns text and label; its first line is 'body,stars'"),
        ("text,label,Text\na,b,c\n", "the column text twice"),
        (",\n\n", "is empty"),
    ],
)
def test_errors_name_the_line_and_cause(path, text, message):
    with pytest.raises(InputError, match=message):
        cells(path, text)


def test_a_workbook_is_named_as_one(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("[Content_Types].xml", "")
    with pytest.raises(InputError, match="save it as CSV"):
        Table(path)


def test_standard_input_streams_in_flat_memory_and_stays_open(monkeypatch):
    monkeypatch.setattr(textfile, "_BLOCK_LENGTH", 1000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"text\n" + (b"a" * 999 + b"\n") * 2000)))
    tracemalloc.start()
    table = Table("-", ["text"])
    n_rows, peak = sum(1 for _ in table), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (n_rows, table.place(3), sys.stdin.closed) == (2000, "standard input, line 3", False)
    assert peak < 200_000


@repeatable
@given(st.lists(st.lists(st.text('a ,;"\né'), min_size=2, max_size=2), max_size=4), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_reads_back(path, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["text", "label"], *rows])
    expected = [row if "".join(row).strip() else ["", ""] for row in rows]
    assert cells(path, text.getvalue(), keep_blank=True, strip=False) == expected


@repeatable
@given(st.sampled_from(["text,label\n", "text\tlabel\n", ""]), st.text('a,\t" \n'))
def test_any_text_is_read_or_refused(path, header, body):
    try:
        assert len(cells(path, header + body)) <= body.count("\n") + 1
    except InputError as error:
        assert str(error).startswith(str(path))


def test_written_formulas_stay_text(path):
    texts = ["=1+1", " @SUM(A1)", "-LRB-", "+a", "a;=1", "-1", "é\n"]
    write_table(path, ["text", "=p"], ([text, np.float32(-0.5)] for text in texts))
    with open(path, encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["text", "'=p"]
    assert rows == [[text, "-0.5"] for text in ["'=1+1", "' @SUM(A1)", "'-LRB-", "'+a", "a;=1", "-1", "é\n"]]
    assert '"a;=1"' in path.read_text("utf-8")


def test_a_failed_write_leaves_the_older_file(tmp_path, capsys):
    path = tmp_path / "out.csv.gz"
    write_table(path, ["a"], [[1]])
    with pytest.raises(InputError, match="no form in utf-8"):
        write_table(path, ["a"], [[2], ["\ud800"]])
    assert gzip.decompress(path.read_bytes()).decode("utf-8-sig") == '"a"\n1\n' and list(tmp_path.iterdir()) == [path]
    write_table("-", ["a"], [[None]])
    assert capsys.readouterr().out == '"a"\n""\n'
