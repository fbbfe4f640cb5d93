"""Delimited text: every ordinary form reads as the clean file does, or is refused by name."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import predictand as pt

CLEAN = "site,x,y\nnorth,1.5,-2.25\nsouth,2.5,1234.5\nnorth,4.0,0.125\n"
TABLE = {"site": ["north", "south", "north"], "x": [1.5, 2.5, 4.0], "y": [-2.25, 1234.5, 0.125]}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return pt.read(path, **options)

    return read


def notes(frame):
    return " ".join(frame.attrs["notes"])


def column(*cells, name="when"):
    return f"{name};y\n" + "".join(f"{cell};{i}\n" for i, cell in enumerate(cells))


FORMS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": "  " + CLEAN.replace(",", " \t  ").replace("\n", " \n  "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": SEMICOLONS,
    "decimal commas, aligned": SEMICOLONS.replace(";", "  "),
    "thousands points": SEMICOLONS.replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "title": 'A "survey, of 2020\n\n' + CLEAN,
    "padded details": "Survey,,\nRows,3,\n,,\n" + CLEAN,
    "comments": "# taken by hand, twice\n# in 2020\n" + CLEAN,
    "group names": ",measured,measured\n" + CLEAN,
    "units": CLEAN.replace("y\n", "y\n,m,kg\n"),
    "dashes": CLEAN.replace("y\n", "y\n-,-,-\n"),
    "empty rows": CLEAN.replace("south", "\n  \n,,\nsouth") + ",,\n\n",
    "closing separators": CLEAN.replace("\n", ",\n"),
    "closing separators on rows only": CLEAN.replace("5\n", "5,\n"),
    "total": CLEAN + "Total,8.0,1232.375\n",
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_ordinary_forms_give_the_clean_table(read, text):
    assert read(text).to_dict("list") == TABLE


def test_a_clean_file_has_no_notes_and_a_title_has_one(read):
    assert read(CLEAN).attrs["notes"] == []
    assert "names from line 3" in notes(read(FORMS["title"]))


REFUSALS = {
    "empty": ("", "no rows"),
    "header only": ("x,y\n", "no rows"),
    "title and no header": ("Survey\n1,2,3\n4,5,6\n", "no column holds numbers"),
    "no header": ("1,2\n3,4\n", "header=1"),
    "labels and no header": ("a,2\nb,4\n", "no line above the data"),
    "names in a comment": ("# x y\n1 2 3\n4 5 6\n", "no line above the data"),
    "repeated name": ("x, x,y\n1,2,3\n", "more than one column is named 'x'"),
    "too few names": ("x,y\n1,2,3\n4,5,6\n", "names all 3 columns"),
    "too many names": ("x mean y\n1 2\n4 5\n", "3 names, but rows have 2"),
    "long first row": ("x,y\n0,1,2\n3,4\n5,6\n7,8\n", "line 2 has 3"),
    "short row": ("x y z\n1 2 3\n4 6\n7 8 9\n", "line 3 has 2"),
    "late long row": ("x,y\n" + "1,2\n" * 999 + "1,2,5\n", "line 1001 has 3"),
    "late short row": ("x,y\n" + "1,2\n" * 999 + "1", "line 1001 has 1"),
    "open quote": ('x,y\n1,2\n1,2\n3,"4\n5,6\n', "quotation mark"),
    "comma either way": ('x,y\n"1,234",1\n"2,345",2\n', "decimal=','"),
    "day or month": (column("03/04/2020", "05/06/2020"), "dayfirst=True"),
    "impossible date": (column("2020-02-28", "2020-02-30"), "'2020-02-30' in 'when'"),
    "both orders": (column("13/04/2020", "04/13/2020", "14/04/2020"), "'04/13/2020'"),
    "cp1252": ("température,y\n1,2\n".encode("cp1252"), "encoding='cp1252'"),
    "utf-16": (CLEAN.encode("utf-16-le"), "encoding="),
    "workbook": (b"PK\x03\x04...", "workbook"),
    "parquet": (b"PAR1...", "Parquet"),
    "web page": ("<!DOCTYPE html>\n404\n", "web page"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_refusals_are_one_line_with_the_file_and_the_cause(read, content, cause):
    with pytest.raises(pt.InputError, match=cause) as refusal:
        read(content)
    assert "table.csv" in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_options_settle_what_was_refused(read):
    commas, dates = REFUSALS["comma either way"][0], REFUSALS["day or month"][0]
    assert read(commas, decimal=".")["x"].tolist() == [1234, 2345]
    assert read(commas, decimal=",")["x"].tolist() == [1.234, 2.345]
    assert read(dates, dayfirst=True)["when"].dt.month.tolist() == [4, 6]
    assert read(dates, dayfirst=False)["when"].dt.month.tolist() == [3, 5]
    assert list(read(REFUSALS["cp1252"][0], encoding="cp1252")) == ["température", "y"]
    assert list(read("900,902\n1,2\n", header=1)) == ["900", "902"]
    assert read("x:y\n1:2\n", separator=":")["y"].tolist() == [2]


@pytest.mark.parametrize(
    "option", [{"decimal": ";"}, {"separator": "ab"}, {"header": 9}, {"encoding": "runes"}]
)
def test_a_wrong_option_is_named(read, option):
    with pytest.raises(pt.InputError, match=f"{next(iter(option))}="):
        read(CLEAN, **option)


def test_an_absent_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(pt.InputError, match="Cannot read"):
        pt.read(tmp_path / "absent.csv")
    with pytest.raises(pt.InputError, match="folder"):
        pt.read(tmp_path)


@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize("last", ["1", "***"])
def test_floats_are_correctly_rounded(read, rng, decimal, last):
    values = rng.normal(size=2000) * 10.0 ** rng.integers(-30, 30, 2000)
    cells = [f"{value:.17g}".replace(".", decimal) for value in values]
    assert (read(column(*cells, last, name="x"))["x"][:-1] == values).all()


def test_a_stray_word_stays_beside_the_numbers(read):
    frame = read("x,y\nabout 3,1\n1.5,2\n***,3\n-999,4\n2.5,5\n")
    assert frame["x"].dropna().tolist() == ["about 3", 1.5, 2.5]
    assert "'about 3'" in notes(frame)


def test_a_column_mostly_below_the_detection_limit_is_not_labels(read):
    assert read(column("<0.1", "<0.1", 0.5, "<0.1", name="x"))["x"][2] == 0.5


def test_labels_keep_words_that_mean_missing_among_numbers(read):
    text = column("None", "high", "NA", "low", name="dose")
    assert read(text)["dose"].dropna().tolist() == ["None", "high", "low"]
    assert read(text, missing=[])["dose"].tolist() == ["None", "high", "NA", "low"]


@pytest.mark.parametrize("code", ["-99.99", "-999", "-9999.0", "***", "n/a", "#DIV/0!", "#N/A", ""])
def test_codes_are_missing_and_noted(read, code):
    frame = read(column(-1.5, code, 2.5, name="x"))
    np.testing.assert_array_equal(frame["x"], [-1.5, np.nan, 2.5])
    assert "(1 of 3)" in notes(frame)


def test_a_code_that_may_be_data_is_kept_and_pointed_out(read):
    longitudes = read(column(-120.5, -99.99, -80.25, name="x"))
    assert longitudes["x"][1] == -99.99
    assert "missing=-99.99" in notes(longitudes)
    assert "missing=9999" in notes(read(column(3, 9999, 5, name="x")))


def test_missing_replaces_the_usual_codes(read):
    frame = read(column(-999, -1, "lost", "NA", 2, name="x"), missing=["-1.0", "lost"])
    np.testing.assert_array_equal(frame["x"], [-999, np.nan, np.nan, np.nan, 2])


def test_a_lone_column_keeps_its_gaps_in_place(read):
    np.testing.assert_array_equal(read("mean x\n1,5\nNA\n2,5\n")["mean x"], [1.5, np.nan, 2.5])


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y %I:%M %p"),
        *("%d.%m.%Y %H:%M", "%d %b %Y", "%d-%b-%Y", "%B %d, %Y"),
    ],
)
def test_date_spellings(read, form):
    dates = pd.to_datetime(["1999-05-03", None, "2020-02-29"])
    frame = read(column(*dates.strftime(form).fillna(""), name="date"))
    assert frame["date"].tolist() == dates.tolist()


@pytest.mark.parametrize("form", ["%Y-%m", "%m/%Y", "%b %Y", "%Y%m"])
def test_month_spellings(read, form):
    months = pd.date_range("1999-11", periods=3, freq="MS")
    assert read(column(*months.strftime(form), name="date"))["date"].tolist() == months.tolist()


@pytest.mark.parametrize(("second_day", "hours"), [("02", [12, 12]), ("01", [11, 13])])
def test_days_stay_local_and_finer_times_become_utc(read, second_day, hours):
    clock = "12" if second_day == "02" else "15"
    frame = read(f"when,v\n2020-01-01T12:00+01:00,1\n2020-01-{second_day}T{clock}:00+02:00,2\n")
    assert frame["when"].dt.hour.tolist() == hours
    assert "UTC" in notes(frame)


@pytest.mark.parametrize("cells", [("2011-12", "2012-13"), ("31/01/50", "28/02/50")])
def test_winters_and_two_digit_years_stay_text_aloud(read, cells):
    frame = read(column(*cells))
    assert tuple(frame["when"]) == cells
    assert "Kept 'when' as text" in notes(frame)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Year,Month,y\n1749,12,1\n1750,1,2\n", ["1749-12-01", "1750-01-01"]),
        ("yr,mon,day,y\n2020,Feb,29,1\n2020,March,2,2\n", ["2020-02-29", "2020-03-02"]),
    ],
)
def test_year_and_month_columns_give_the_time(read, text, expected):
    frame = read(text)
    assert frame.index.name == "time"
    assert frame.index.tolist() == pd.to_datetime(expected).tolist()
    assert ",".join(frame) == text.splitlines()[0]


@pytest.mark.parametrize("row", ["2020,13,1", "2020,1,101", "2021,2,29", "2020,1.5,1", "20,1,1"])
def test_impossible_date_parts_give_no_time(read, row):
    frame = read(f"year,month,day\n2020,1,1\n{row}\n")
    assert frame.index.tolist() == [0, 1]
    assert "No time" in notes(frame)


def index_rows(separator=" ", code="-9.9"):
    months = [code] * 2 + [f"{i}.5" for i in range(32)] + [code] * 2
    months[14] = code
    rows = [[str(2000 + i), *months[12 * i : 12 * i + 12]] for i in range(3)]
    return [separator.join(row) + "\n" for row in rows]


NAMES = "Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec"
INDICES = {
    "year range": " 2000 2002\n" + "".join(index_rows()) + " -9.9\n An index of 2002\n",
    "names": f"An index\n{NAMES},J-D\n" + "".join(index_rows(",", "***")).replace("\n", ",7\n"),
    "newest first": NAMES.upper() + "\n" + "".join(index_rows(",", "-999")[::-1]),
}


@pytest.mark.parametrize("text", INDICES.values(), ids=INDICES)
def test_years_by_months_become_a_series(read, text):
    frame = read(text, "soi.data")
    assert list(frame) == ["soi"]
    assert frame.index.name == "time"
    assert frame.index.tolist() == pd.date_range("2000-03", "2002-10", freq="MS").tolist()
    expected = np.where(np.arange(32) == 12, np.nan, np.arange(32) + 0.5)
    np.testing.assert_array_equal(frame["soi"], expected)


@pytest.mark.parametrize(("last", "cause"), [(2003, "2003 has no row"), (2001, "run past 2001")])
def test_the_year_range_must_match_the_rows(read, last, cause):
    with pytest.raises(pt.InputError, match=cause):
        read(f"2000 {last}\n" + "".join(index_rows()))


def test_a_table_does_not_import_xarray(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN)
    code = "import sys, predictand; predictand.read('t.csv'); print('xarray' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"False"


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("nina34.data", ("1950-01", 24.55), ("2022-03", 26.28)),
        ("GLB.Ts+dSST.csv", ("1880-01", -0.18), ("2022-06", 0.91)),
    ],
)
def test_published_indices(data, name, first, last):
    series = pt.read(data / "series" / name)[name.rsplit(".", 1)[0]]
    assert series.index.tolist() == pd.date_range(first[0], last[0], freq="MS").tolist()
    assert (series.iloc[0], series.iloc[-1], series.hasnans) == (first[1], last[1], False)


@pytest.mark.parametrize("name", ["co2_mm_mlo.txt", "co2_mm_mlo_2026.txt", "SN_m_tot_V2.0.csv"])
def test_published_files_without_a_line_of_names_are_refused(data, name):
    with pytest.raises(pt.InputError, match="no line above the data"):
        pt.read(data / "series" / name)


def test_published_tables_equal_python_floats(data):
    for path in [*data.glob("nist/*.csv"), *data.glob("tables/*.csv")]:
        rows = [line.split(",") for line in path.read_text().splitlines()[1:]]
        assert pt.read(path).to_numpy().tolist() == [list(map(float, row)) for row in rows], path
