"""The table reader that Paulis, operators, entries, counts and shots share."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bellscope.errors import InputError
from bellscope.formats.text.headers import Schema
from bellscope.formats.text.tables import read_table

NAMES = {"input": "", "time": "t", "basis": "setting", "outcome": "bitstring", "count": "shots"}


def read(text):
    return read_table(text, Schema(NAMES, "outcome"))


@pytest.mark.parametrize(
    "text",
    [
        "input,time,outcome,count\n+-r,0.5,011,1200\n-0l,2,01 0,7\n",
        "sep=;\r\nCounts;Bit string;T;INPUT;;\r\n1200,0;011;0,5;+-r;;\r\n;;\r\n7;01 0;2;-0l;;\r\n",
        'Tomography, 3 May 2024\n\n,input,t,outcome,count\n0,+-r,.5,"011","1,200"\n1,-0l,2,01 0,7',
        "Unnamed: 0\tinput\ttime\toutcome\tshots\n4\t+-r\t5E-1\t011\t1.2e3\n2\t−0l\t2\t01 0\t7 #\n",
        "|input|time|outcome|count|\n|---|---|---|---|\n| +-r | 0.5 | 011 | 1200 |\n|-0l|2|01 0|7|",
        "  input    t  outcome  count\n0   +-r  0.5      011   1200\n1   -0l  2.0     01 0      7",
        '# input,time,outcome,count\n+-r,0.5,011,1200\n# more\n"-0l",2,01 0,7',
        'input,t,,outcome,count,Notes\n+-r,0.5,,011,1200,"#1, good"\n-0l,2,,01 0,7\nTotal,,,,1207',
    ],
)
def test_one_table_as_different_programs_save_it(text):
    table = read(text)
    assert set(table.columns) == {"input", "time", "outcome", "count"}
    assert (table.columns["input"], table.columns["outcome"]) == (["+-r", "-0l"], ["011", "01 0"])
    assert (table.reals("time"), table.counts("count")) == ([0.5, 2], [1200, 7])


def test_cells_keep_their_places_and_lines():
    table = read("Title\nq1,basis_0,basis_1,q0,count\n\n1,,Y,0,5\n# c\n,X,,1,6\n")
    assert table.cells("count") == [(4, "5"), (6, "6")]
    assert table.by_qubit == {
        "outcome": {1: ["1", ""], 0: ["0", "1"]},
        "basis": {0: ["", "X"], 1: ["Y", ""]},
    }


@pytest.mark.parametrize("row", ['1,"1,250.5"', "1;1.250,5", "1;1 250,5"])
def test_marks_between_thousands(row):
    assert read(f"count{row[1]}time\n{row}").reals("time") == [1250.5]


def test_the_index_holds_the_key_if_no_column_does():
    assert read(",count\n01,5\n10,6").columns["outcome"] == ["01", "10"]


@pytest.mark.parametrize("text", ["", "011,5", "outcome\n011", "Shot counts\n0 1", "0,1\n1,1"])
def test_without_a_header_there_is_no_table(text):
    assert read(text) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("outcome,count,time (us)\n01,5,1", "line 1: the column 'time .us.'"),
        ("outcome,count,state\n01,5,plus\n01,5,minus", "line 1: the column 'state'"),
        ("outcome,count,unit\n01,5,thousands", "line 1.*a unit"),
        ("outcome,count,note\n01,5,little endian", "line 1.*order"),
        ("outcome,count,\n01,5,3", "line 1: a column without a name"),
        ("alpha,beta\n01,5", "line 1: the column 'alpha'"),
        ("outcome,bitstring\n01,10", "line 1: two columns"),
        ("q0,q0,count\n0,1,5", "line 1.*repeat a qubit"),
        ("qubit 0 on the right\noutcome,count\n01,5", "line 1.*order"),
        ("Counts in thousands\noutcome,count\n01,5", "line 1.*a factor"),
        ("outcome,count\n01,1,200", "line 2.*3 cells"),
        ("outcome,count\n01,5\n10", "line 3.*1 cells"),
        ('outcome,count,note\n01,5,"a\n10,6,b"', "line 2.*not closed"),
        ("outcome,count\n01,5\n10,6\nTotal,12", "line 4.*not the sum"),
        ("outcome,count\n", "line 1.*no row"),
        ("outcome,count\n01,0.25", "line 2.*probabilities"),
        ("outcome,count\n01,-1", "line 2.*whole number"),
        ("outcome;count\n01;1.000", "line 2.*thousands"),
        ("outcome;count\n01;1,000", "line 2.*thousands"),
        ("outcome,time\n01,1", "line 1: no column is named count"),
        ('count,time\n1,"0,5"', "line 2.*decimal comma"),
        ("count\ttime\n1\t1,250", "line 2.*thousands"),
        ("count;time\n1;1.250\n1;0,5", "line 3.*thousands"),
        ("count,time\n1,1e999", "line 2.*finite"),
    ],
)
def test_what_could_change_the_meaning_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        table = read(text)
        table.counts("count")
        table.reals("time")


@settings(max_examples=60)
@given(
    order=st.permutations(["input", "basis", "outcome"]),
    rows=st.lists(st.lists(st.text("01+-rXY", min_size=1), min_size=3, max_size=3), min_size=1),
    separator=st.sampled_from(",;\t| "),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_whatever_the_csv_module_writes_comes_back(order, rows, separator, quoting):
    file = io.StringIO()
    rows = [[*row, "7"] for row in rows]
    csv.writer(file, delimiter=separator, quoting=quoting).writerows([[*order, "count"], *rows])
    columns = read(file.getvalue()).columns
    assert [list(row) for row in zip(*columns.values(), strict=True)] == rows
    assert list(columns) == [*order, "count"]
