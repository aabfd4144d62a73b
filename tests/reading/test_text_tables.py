"""Separators, encodings, headers and rows that are not stops."""

import codecs
import csv

import numpy as np
import pandas as pd
import pytest

from roundsman.errors import InputError
from roundsman.reading import limits, read_stops, read_table

HEADER = "id,lat,lon,demand\n"
ROWS = "1,40.4215,-3.7025,5\n2,40.4531,-3.6881,7\n3,40.3905,-3.7451,9\n"
PLACES = [[40.4215, -3.7025], [40.4531, -3.6881], [40.3905, -3.7451]]
TEXT = HEADER + ROWS


def read(text, **options):
    return read_stops(text if isinstance(text, bytes) else text.encode(), **options)


def skipped(stops):
    return {row.line: row.reason for row in stops.skipped}


SAME = {
    "pipes": TEXT.replace(",", "|"),
    "spaces": TEXT.replace(",", " "),
    "aligned": TEXT.replace(",", "    "),
    "padded": TEXT.replace(",", " , "),
    "markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n"
        for line in (HEADER + "---,---,---,---\n" + ROWS).split()
    ),
    "fenced": f"```csv\n{TEXT}```\n",
    "old mac": TEXT.replace("\n", "\r"),
    "doubled returns": TEXT.replace("\n", "\r\r\n"),
    "ctrl-z": TEXT + "\x1a",
    "padded with nul": TEXT.replace("\n2,", "\n2\0\0,"),
    "single quotes": "".join(
        f"'{line.replace(',', chr(39) + ',' + chr(39))}'\n" for line in TEXT.split()
    ),
    "no header": ROWS,
    "no header, decimal commas": ROWS.replace(",", ";").replace(".", ","),
    "row names from R": '"lat","lon","kg"\n' + ROWS,
    "header sorted to the end": ROWS + HEADER,
    "header of two rows": "Order,Position,,Load\n,Lat,Lon,\n" + ROWS,
    "units under the header": HEADER + ",deg,deg,kg\n" + ROWS,
    "comments": f"# exported\n{TEXT}# end\n",
    "repeated header": TEXT.replace("\n3,", f"\n{HEADER}3,"),
    "totals": TEXT + "Route 1 total,,,21\n,,,21\nTotal: 3 stops,,,\n",
    "trailing minus": TEXT.replace("-3.7025", "3.7025-").replace("-3.6881", "(3.6881)"),
    "typeset minus": TEXT.replace("-", "−"),
    "quoted between spaces": TEXT.replace(",", "    ").replace("\n2 ", '\n"2" '),
    "utf-32": TEXT.encode("utf-32"),
    "utf-16 without a mark": TEXT.encode("utf-16-le"),
}


@pytest.mark.parametrize("kind", SAME)
def test_ordinary_files_give_the_same_stops(kind):
    stops = read(SAME[kind])
    assert stops.coordinates.tolist() == PLACES
    assert stops.demand.tolist() == [5, 7, 9]
    assert list(stops.ids) == ["1", "2", "3"]
    assert not stops.skipped


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1252", "Café Müller"),
        ("cp1252", "café"),
        ("cp1252", "José"),
        ("cp1253", "Αθήνα Θεσσαλονίκη"),
        ("cp1250", "Łódź Żółć Świętej"),
        ("cp1251", "Магазин Продукты на углу"),
        ("utf-8-sig", "東京 🚚"),
        ("utf-16", "रायपुर 🚚"),
    ],
)
def test_accents_survive(encoding, name):
    stops = read(f"name;lat;lon\n{name};40.41;-3.7\n".encode(encoding))
    assert stops.ids[0] == name


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding):
    stops = read((HEADER + ROWS * 4000 + "Bäckerei Müller,40.41,-3.7,1\n").encode(encoding))
    assert stops.ids[-1] == "Bäckerei Müller"


def test_a_guessed_code_page_is_shown_with_its_letters():
    stops = read("id;lat;lon\nPřerov;49,45;17,45\nBřeclav;48,75;16,88\n".encode("cp1250"))
    assert list(stops.ids) == ["Přerov", "Břeclav"]
    assert "cp1250" in stops.notices[0]
    assert "'ř'" in stops.notices[0]


@pytest.mark.parametrize("encoding", ["cp1252", "mac_roman", "cp850", "utf-16-be"])
def test_a_named_encoding_overrules_the_guess(encoding):
    stops = read("id,lat,lon\nCafé Añil,40.41,-3.7\n".encode(encoding), encoding=encoding)
    assert (stops.ids[0], stops.notices) == ("Café Añil", ())


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("utf-8", "not utf-8 text"), ("latin-99", "no encoding 'latin-99'"), ("hex", "no encoding")],
)
def test_a_wrong_or_unknown_encoding_is_refused(encoding, message):
    with pytest.raises(InputError, match=message):
        read("id,x,y\nCafé,1,2\n".encode("cp1252"), encoding=encoding)


def test_text_may_start_like_a_binary_format():
    assert read("BMW Nord,40.4215,-3.7025,5\n" + ROWS).ids[0] == "BMW Nord"


def test_cells_stay_as_typed():
    long = "x" * 300_000
    cells = ["007", " NA ", 'a "b", c', "4, Quay Road, 2\n28001, Madrid, 3", "=1+1", long, "1e5"]
    frame = pd.DataFrame({"note": cells, "lat": 40.41, "lon": -3.7})
    assert read(frame.to_csv(index=False)).table["note"].tolist() == cells
    assert csv.field_size_limit() < len(long)  # the limit of other readers is left alone


def test_lines_count_as_an_editor_shows_them():
    stops = read('Title\n\nid,lat,lon\n"a\nb",40.41,-3.7\n\nc,,\n')
    assert list(skipped(stops)) == [7]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_still_count_far_down_a_file(end):
    text = "id,lat,lon\n" + '"a\nb",40.41,-3.7\n\nc,,\n' * 400
    assert list(skipped(read(text.replace("\n", end)))) == list(range(5, 1602, 4))


def test_an_unquoted_separator_is_never_misread():
    stops = read(TEXT + "4,40.41,-3.71,1,250\n")
    assert "5 cells" in skipped(stops)[5]
    assert stops.table["demand"].iloc[-1] == "1,250"
    assert not stops.notices


def test_a_row_whose_cells_have_shifted_is_skipped():
    rows = "".join(f"{i},Street,40.4{i},3.7{i},1\n" for i in range(5))
    stops = read(f"id,address,lat,lon,kg\n{rows}9,40.41,3.71,2\n")
    assert "shifted" in skipped(stops)[7]


def test_a_first_row_without_coordinates_is_no_header():
    assert list(skipped(read("0,n/a,none,1\n" + ROWS))) == [1]


@pytest.mark.parametrize("row", ["Total Energies,,,12", "Total,,,2"])
def test_a_customer_called_total_is_not_dropped(row):
    assert list(skipped(read(f"{TEXT}{row}\n"))) == [5]


def test_zero_and_blank_demands_are_visited_and_negative_ones_reported():
    stops = read(HEADER + "1,40.41,-3.7,0\n2,40.42,-3.7,\n3,40.43,-3.7,-1\n")
    assert stops.demand.tolist() == [0, 0]
    assert "blank for 1 stop (line 3)" in stops.notices[0]
    assert "negative" in skipped(stops)[4]


@pytest.mark.filterwarnings("error")
def test_absurd_numbers_are_skipped():
    stops = read("x,y,kg\n1e308,1,1\n-1e308,1,1\n1,2,1e308\n1,2,3\n")
    assert ["too large" in reason for reason in skipped(stops).values()] == [True] * 3


def test_ids_may_repeat_or_be_missing():
    assert list(read("id,x,y\na,1,2\na,3,4\n,5,6\n").ids) == ["a", "a", "row 3"]
    assert list(read("x,y\n1,2\n3,4\n").ids) == ["1", "2"]


@pytest.mark.parametrize(
    ("text", "depot", "n_stops"),
    [
        ("id,type,x,y,kg\n0,Depot,1,1,0\n1,shop,2,2,3\n2,warehouse,3,3,4\n", (1, 1), 2),
        ("name,x,y,kg\nMain depot,1,1,0\nShop,2,2,3\n", (1, 1), 1),
        ("name,x,y,is_depot\na,1,1,0\nb,2,2,1\n", (2, 2), 1),
        ("id,x,y\ndepot,1,1\na,2,2\ndepot,1,1\n", (1, 1), 1),
        ("id,name,x,y,kg\n1,Home Depot,1,1,2\n2,Warehouse,2,2,3\n", None, 2),
        ("id,depot,x,y\n1,North,1,1\n2,North,2,2\n", None, 2),
    ],
)
def test_the_depot_row(text, depot, n_stops):
    stops = read(text)
    assert (stops.depot, len(stops), stops.skipped) == (depot, n_stops, ())


def test_a_far_stop_is_planned_with_a_warning():
    stops = read(TEXT + "4,-3.71,40.41,2\n5,40.4,-3.7,1\n")
    assert len(stops) == 5
    assert "far from the others" in stops.notices[0]
    assert "swapped for 4 (line 5)" in stops.notices[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (",,,\n,,,\n", "empty"),
        (TEXT + "4,40.41,-3.", "cut short in the middle of line 5"),
        (TEXT + '"4,40.41,-3.71,1\n', "line 5 is never closed"),
        ('id,name,x,y\n1,"Joe,1,2\n2,Bob,3,4\n3,"Ann",5,6\n4,Al,7,8\n', "joins lines 2 to 4"),
        (HEADER + ROWS.replace(".", ","), "most rows have 6 cells"),
        (HEADER + ROWS.replace("\n", ",250\n"), "most rows have 5 cells"),
        (TEXT + "\nid,lon,lat,demand\n4,-3.7,40.4,1\n", "second table.*line 6"),
        (HEADER + "1,,,5\n", "On line 2, it has no coordinates"),
        (b"%PDF-1.7\nstream\n" + np.random.default_rng(1).bytes(2000), "binary"),
        (np.random.default_rng(0).bytes(5000), "binary"),
        (TEXT.encode() + bytes(4096), "binary or damaged"),
        (codecs.BOM_UTF16_LE + b"a\0b", "cut short"),
        ("<html><table></table></html>", "web page"),
    ],
    ids=lambda value: repr(value)[-25:],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_missing_files_are_refused(tmp_path):
    for path in (tmp_path / "none.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_stops(path)


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_STOPS", "MAX_COLUMNS", "MAX_CELLS"])
def test_limits(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="limit"):
        read(TEXT)


def test_a_table_needs_no_coordinates():
    assert read_table(b"name;town\nMill;Northport\n").to_dict("list") == {
        "name": ["Mill"],
        "town": ["Northport"],
    }


def test_a_dataframe_keeps_its_numbers_and_its_index():
    frame = pd.DataFrame({"x": [1.125, None], "y": [2.0, 3.0]}, pd.Index(["a", "b"], name="id"))
    stops = read_stops(frame)
    assert (list(stops.ids), stops.coordinates.tolist()) == (["a"], [[1.125, 2]])
    assert list(skipped(stops)) == [3]
