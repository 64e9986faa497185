import io
import json
import zipfile
from contextlib import suppress

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb import decoding
from studydb.errors import StudyError
from studydb.io.export.writer import write_csv
from studydb.io.reading import reader, values
from studydb.io.reading.grids import delimited, json_files
from studydb.io.reading.grids import workbook as sheets
from studydb.io.reading.reader import read_table

EXPECTED = ["item_id", "rt_ms"]
CLEAN = "item_id,rt_ms\n007,812\nZoë’s,9\n"
ROWS = [["007", "812"], ["Zoë’s", "9"]]
RECORDS = [{"item_id": "007", "rt_ms": 812}, {"item_id": "Zoë’s", "rt_ms": 9}]
FRAME = pd.DataFrame(RECORDS)


def workbook(**titled):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in titled.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


SAVED = {
    "clean": CLEAN,
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "excel's unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons under a sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "a title, and empty rows": 'My "study", 2026\n\n' + CLEAN.replace("812\n", "812\n,\n \n"),
    "headers as words": " Item ID , RT (ms) \n007 , 812\nZoë’s, 9",
    "other columns, another order": "x,rt_ms,item_id,\n1,812,007,\n2,9,Zoë’s,\n",
    "R's write.csv": '"","item_id","rt_ms"\n"1","007",812\n"2","Zoë’s",9\n',
    "R's write.table": '"item_id" "rt_ms"\n"1" "007" 812\n"2" "Zoë’s" 9\n',
    "R's write.table with commas": '"item_id","rt_ms"\n"1","007",812\n"2","Zoë’s",9\n',
    "files joined end to end": "item_id,rt_ms\n007,812\n\ufeffitem_id,rt_ms\nZoë’s,9\n",
    "accents as macOS stores them": CLEAN.replace("ë", "e\u0308"),
    "a JSON array": json.dumps(RECORDS, indent=1),
    "JSON Lines": "\n".join(map(json.dumps, RECORDS)),
    "an array a line": "\n".join(json.dumps([record]) for record in RECORDS),
    "JSON in a wrapper": json.dumps({"study": "x", "trials": RECORDS}),
    "JSON Lines that hold lists": "\n".join(
        json.dumps(record | {"keys": [{"rt_ms": 1}]}) for record in RECORDS
    ),
    "pandas' default JSON": FRAME.to_json(),
    "pandas' table JSON": FRAME.to_json(orient="table"),
    "JSON columns": json.dumps(FRAME.to_dict("list")),
    "Python's NaN, and half an emoji": json.dumps(
        [record | {"x": float("nan"), "y": "\udc00 NaN"} for record in RECORDS]
    ),
    "a wrapper a line": "\n".join(
        json.dumps({"trials": [{"rt_ms": record["rt_ms"]}], "item_id": record["item_id"]})
        for record in RECORDS
    ),
    "Parquet": FRAME.to_parquet(),
    "comments above the header": "# made by hand\n#\n" + CLEAN,
    "a later sheet": workbook(
        notes=[["about item_id"]],
        data=[["Title"], [], [None, *EXPECTED], [None, "007", 812], [None, "Zoë’s", 9]],
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(save, form):
    assert read_table(save(SAVED[form]), EXPECTED).cells.to_numpy().tolist() == ROWS


def test_rows_keep_the_numbers_that_a_spreadsheet_shows(save):
    table = read_table(save('Title\n\nitem_id,rt_ms\n"a\nb",1\n\nc,2\n'), EXPECTED)
    assert table.cells.index.tolist() == [4, 6]


def test_a_mapped_header_serves_no_other_column(save):
    table = read_table(save("rt_ms,rt\na,1\n"), EXPECTED, columns={"item_id": "RT ms"})
    assert table.cells.to_dict("list") == {"item_id": ["a"]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no table"),
        ("a,b\n1,2\n", "no header with any of the columns item_id, rt_ms"),
        ("item_id,rt_ms,RT ms\n1,2,3\n", "'rt_ms', 'RT ms' could each be rt_ms"),
        ("item_id,rt_ms\na,1\nb,812,5\n", "row 3: there are more cells than headers"),
        ("item_id,rt_ms,\na,1,\nb,812,5,\n", "row 3: there are more cells than headers"),
        ('item_id,rt_ms\na,1\n"b,2\nc,3\n', "row 3: a quote is not closed"),
        ("item_id,rt_ms\n\x1b[2Ja,1\n", r"row 2: '\x1b[2Ja' holds a control character"),
        (f"item_id\n{'a' * 20_001}\n", "row 2: a cell is over the limit"),
        (f"item_id{',x' * 2000}\n", "over the limit of 2,000 columns"),
        (b"item_id\n\x81\xff\n", "not text in UTF-8"),
        ('[{"item_id": 1},\n{"item_id": 2', "not valid JSON. Expecting ',' delimiter: line 2"),
        ('[{"item_id": 1}', "not valid JSON"),
        ('{"item_id": ["a", "b"], "rt_ms": 1}', "record 1: a list or an object"),
        ('{"item_id": "\\u0007"}', "control character"),
        ('{"a":' * 100_000, "nested too deeply"),
        ("[[1]]", "must be an object"),
        (f'[{{"item_id": {"9" * 100_000}}}]', "a number of thousands of digits"),
        (b"PAR1 cut short PAR1", "damaged or not a Parquet file"),
        ("*** Header Start ***\nSubject: 1\nitem_id: 1".encode("utf-16"), "an E-Prime log"),
        ("#\n# Columns below this comment are as follows:\n1,item_id,a\n", "a PCIbex log"),
        ("item_id rt_ms age\na  40\n", "row 2: a cell is missing"),
        ("item_id,rt_ms\n1,812,5\n2,900,5\n", "row 2: there are more cells than headers"),
        (CLEAN.replace("ë’", "").encode("utf-16-le"), "UTF-16 with no mark"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
        (workbook(raw=[EXPECTED], cleaned=[EXPECTED]), "sheets 'raw', 'cleaned'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_in_doubt_is_refused_with_its_cause(save, content, cause):
    with pytest.raises(StudyError) as refusal:
        read_table(save(content), EXPECTED)
    assert cause in str(refusal.value)
    assert "file.csv" in str(refusal.value)


@pytest.mark.parametrize("style", ["0%", '"$"#,##0', "#,##0.00 €", "d-mmm"])
def test_a_cell_that_excel_shows_as_something_else_is_refused(save, style):
    book = openpyxl.Workbook()
    for row in (["item_id", "rt_ms", "other"], [1, 812, 2]):
        book.active.append(row)
    book.active["B2"].number_format, book.active["C2"].number_format = "#,##0.00", style
    book.save(path := save("", "file.xlsx"))
    assert read_table(path, EXPECTED).cells.to_numpy().tolist() == [["1", "812"]]
    with pytest.raises(StudyError, match="row 2: Excel holds a date, percentage or price"):
        read_table(path, ["item_id", "other"])


def test_a_file_over_the_limit_is_refused_unread(save):
    with (path := save(CLEAN)).open("ab") as file:
        file.truncate(decoding.MAX_BYTES + 1)
    with pytest.raises(StudyError, match="over the limit of 256 MB"):
        read_table(path, EXPECTED)


@pytest.mark.parametrize(
    ("module", "limit", "content"),
    [
        (reader, "MAX_ROWS", "item_id\n" + "\n" * 200),
        (reader, "MAX_CELLS", "item_id,a,b,c\n" + "1\n" * 50),
        (reader, "MAX_ROWS", '{"item_id": 1}' * 200),
        (json_files, "MAX_JSON", '{"item_id": 1}' * 50),
        (json_files, "MAX_VALUES", json.dumps({"item_id": 1, "x": [0] * 200})),
        (delimited, "MAX_LINE", "item_id\n" + "," * 200),
        (delimited, "MAX_LINE", "item_id" * 200),
    ],
    ids=["rows", "cells", "records", "bytes", "values", "line", "first line"],
)
def test_each_limit_holds(save, monkeypatch, module, limit, content):
    monkeypatch.setattr(module, limit, 100)
    with pytest.raises(StudyError, match="over the limit"):
        read_table(save(content), EXPECTED)


@pytest.mark.parametrize(
    ("limit", "member", "cause"),
    [
        ("MAX_BYTES", "xl/sharedStrings.xml", "unpacks to over 0 MB. "),
        ("MAX_DESCRIPTION", "xl/styles.xml", "of styles and settings"),
        ("MAX_DESCRIPTION", "xl/worksheets/sheet1.xml", "100 times its size"),
    ],
)
def test_a_workbook_that_unpacks_too_large_is_refused(save, monkeypatch, limit, member, cause):
    monkeypatch.setattr(sheets, limit, 10_000)
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, " " * 20_000)
    with pytest.raises(StudyError, match=cause):
        read_table(save(file.getvalue()), EXPECTED)


def test_a_row_of_very_many_cells_is_refused_before_it_is_parsed(save):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", f"<row>{'<c/>' * 300_000}</row>")
    with pytest.raises(StudyError, match="over the limit of 2,000 columns"):
        read_table(save(file.getvalue()), EXPECTED)


@pytest.mark.parametrize(("name", "said"), [("t.rds", "R file.*CSV"), ("t.SAV", "SPSS.*CSV")])
def test_a_format_that_we_do_not_read_is_named(save, name, said):
    with pytest.raises(StudyError, match=said):
        read_table(save(bytes(range(256)), name), EXPECTED)


def test_a_number_that_was_stored_as_one_has_no_thousands_mark(save):
    table = read_table(save('[{"rt_ms": 1.234}, {"rt_ms": 987}]'), EXPECTED)
    assert values.numbers(table, "rt_ms", "thousands").tolist() == [1.234, 987]


@given(st.sampled_from(sorted(SAVED)), st.integers(0, 6000), st.integers(0, 9), st.binary())
def test_a_damaged_file_never_crashes_the_reader(save, form, place, cut, noise):
    data = save(SAVED[form]).read_bytes()
    place %= len(data)
    with suppress(StudyError):
        table = read_table(save(data[:place] + noise + data[place + cut :]), EXPECTED)
        assert all(isinstance(cell, str) for cell in table.cells.to_numpy().flat)


@given(
    st.recursive(
        st.none() | st.booleans() | st.floats() | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from([*EXPECTED, ""]), inner),
        max_leaves=12,
    )
)
def test_no_json_crashes_the_reader(save, value):
    with suppress(StudyError):
        table = read_table(save(json.dumps(value), "file.json"), EXPECTED)
        assert all(isinstance(cell, str) for cell in table.cells.to_numpy().flat)


@given(st.lists(st.text("=+-@'\",;é处👨≤ü1a", min_size=1), min_size=1, max_size=5))
def test_written_text_never_runs_and_reads_back_the_same(tmp_path, texts):
    write_csv(pd.DataFrame({"item_id": texts, "rt_ms": -1}), path := tmp_path / "out.csv")
    written = pd.read_csv(path, dtype=str)
    assert not written["item_id"].str[0].isin(list("=+-@")).any()
    assert set(written["rt_ms"]) == {"-1"}
    assert read_table(path, EXPECTED)["item_id"].tolist() == texts


def numbers(save, cells, lone_mark=None):
    table = read_table(save("item_id\trt_ms\n" + "".join(f"a\t{c}\n" for c in cells)), EXPECTED)
    return values.numbers(table, "rt_ms", lone_mark).fillna(-1).tolist()


@pytest.mark.parametrize(
    ("cells", "lone_mark", "meant"),
    [
        (["812.5", "1e3", "NA", ""], None, [812.5, 1000, -1, -1]),
        (["812,5", "1,234"], None, [812.5, 1.234]),
        (["1,234", "12,345.5"], None, [1234, 12345.5]),
        (["1.234", "12.345,5"], None, [1234, 12345.5]),
        (["1\u00a0234,5", "1'234"], None, [1234.5, 1234]),
        (["1.234", "987"], "thousands", [1234, 987]),
        (["1,234", "2"], "decimal", [1.234, 2]),
        (["812.345", "95.125", "400.000"], "thousands", [812.345, 95.125, 400]),
    ],
)
def test_the_whole_column_settles_the_decimal_mark(save, cells, lone_mark, meant):
    assert numbers(save, cells, lone_mark) == meant


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["987", "1.234"], "row 3: column 'rt_ms' holds '1.234', which can be read two ways"),
        (["1.5", "2,5"], "holds '2,5', but '1.5' has a decimal point"),
        (["1", "#DIV/0!"], "not a number"),
        (["1_000"], "not a number"),
        (["1e999"], "too large"),
    ],
)
def test_a_doubtful_number_is_refused(save, cells, cause):
    with pytest.raises(StudyError, match=cause):
        numbers(save, cells)
