import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runglass.formats.records import Layout, read_records, spreadsheet_cell, write_records
from runglass.model.errors import InputError

ROWS = [
    {"ref": "A-1", "name": "Café, bar", "total": "1,50"},
    {"ref": "007", "name": "", "total": "2"},
]
CLEAN = 'ref,name,total\nA-1,"Café, bar","1,50"\n007,,2\n'
SEMICOLONS = "ref;name;total\r\nA-1;Café, bar;1,50\r\n007;;2"


def read(data, format="csv", **layout):
    return list(read_records(io.BytesIO(data), Layout(format, **layout)))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", ",\n").encode(),
        SEMICOLONS.encode(),
        SEMICOLONS.replace(";", "\t").encode(),
        f"sep=;\n{SEMICOLONS}".encode(),
        f"Orders, January\n\n{SEMICOLONS}\n;;\n\n".encode(),
        f"Orders,,\n,,\n{CLEAN}".encode(),
        CLEAN.replace("ref,name,total", "ref , name , total").encode(),
    ],
)
def test_a_csv_as_people_save_it_reads_the_same(data):
    assert read(data) == ROWS


@pytest.mark.parametrize(
    ("data", "format", "message"),
    [
        (b"a,b\n1,2\n1,2\n1,2,3\n", "csv", "line 4: a value stands in a column that has no name"),
        (b"a,a\n1,2\n", "csv", "the column 'a' is there twice"),
        (b'a,b\n1,"2\n', "csv", "unexpected end of data"),
        ("a\né\n".encode("cp1252"), "csv", "not UTF-8 text. Name its encoding"),
        (b'{"a": 1}\n\n{"a": }\n', "jsonl", "line 3"),
    ],
)
def test_what_is_ambiguous_names_its_cause(data, format, message):
    with pytest.raises(InputError, match=message):
        read(data, format)


@given(
    st.lists(
        st.fixed_dictionaries({key: st.text('ab,;\t|"\r\né ').map("x{}".format) for key in "pq"})
    ),
    st.sampled_from(["csv", "json", "jsonl"]),
)
def test_what_is_written_reads_back(rows, format):
    file = io.BytesIO()
    assert write_records(file, lambda: rows, Layout(format)) == len(rows)
    assert read(file.getvalue(), format) == rows


def test_a_formula_stays_text_and_a_number_stays_a_number():
    cells = [spreadsheet_cell(v) for v in ("=1+1", "@a", "-1+A1", "-1.5", "+44 20 7946", -2, None)]
    assert cells == ["'=1+1", "'@a", "'-1+A1", "-1.5", "+44 20 7946", "-2", ""]


def test_a_last_row_that_looks_like_a_total_needs_a_decision():
    data = b"name,n\nTotal,1\nb,2\nTOTAL:,3\n\n"
    with pytest.raises(InputError, match="line 4 looks like a total"):
        read(data)
    assert [row["n"] for row in read(data, total_row="skip")] == ["1", "2"]
    assert [row["n"] for row in read(data, total_row="keep")] == ["1", "2", "3"]
