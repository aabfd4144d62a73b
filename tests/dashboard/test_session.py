import socket

import pandas as pd
import pytest

from roundsman.dashboard import fields, widgets
from roundsman.dashboard.document.session import Session
from roundsman.dashboard.document.table import Source
from roundsman.dashboard.serving import serve
from roundsman.errors import InputError
from roundsman.preparation.preparing import prepare
from roundsman.settings import OPTIONS

SMALL = Source("small.csv", b"id,x,y\na,1,2\nb,3,4\nc,9,9\n")


def opened(source):
    session = Session()
    session.open(source)
    return session


def test_the_key_goes_with_the_file_and_with_each_mend():
    document = opened(SMALL).document
    assert opened(SMALL).document.key() == document.key()
    other = opened(Source(SMALL.name, SMALL.data.replace(b"3,4", b"3,5"))).document
    mended = [document.mended("cells", [[1, {"y": cell}]]) for cell in "56"]
    assert len({each.key() for each in (document, other, *mended)}) == 4


def test_one_cell_of_a_large_matrix_changes_the_key():
    session, keys = opened(SMALL), set()
    for cell in (1.0, 2.0):
        matrix = pd.DataFrame(0.0, range(200), range(200))
        matrix.iloc[100, 100] = cell
        session.update({"matrix": matrix})
        keys.add(session.document.key())
    assert len(keys) == 2


def test_an_upload_keeps_the_users_settings_and_drops_the_samples():
    session = opened(Source.of_sample("santa"))
    session.update({"capacity": 180.0})
    session.open(SMALL)
    settings = session.document.settings()
    assert (settings.capacity, settings.objective, settings.trips) == (180, "distance", None)


def test_dragged_means_go_when_k_changes():
    session = opened(SMALL)
    session.update({"means": ((0.0, 0.0), (1.0, 1.0))})
    session.update({"capacity": 5.0})
    assert session.document.settings().means is not None
    session.update({"vehicles": 3})
    assert session.document.settings().means is None


def test_a_path_typed_as_a_rule_is_not_run(tmp_path):
    script = tmp_path / "rules.py"
    script.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    session = opened(SMALL)
    session.change("write", session.document.with_rules(str(script)))
    with pytest.raises(InputError):
        prepare(session.document.table.stops(), session.document.settings())
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("parse", "typed", "value"),
    [
        (fields.parse_capacity, "180", 180),
        (fields.parse_capacity, "500,500, 800", (500, 500, 800)),
        (fields.parse_capacity, "1,011.18", 1011.18),
        (fields.parse_capacity, "1 100", 1100),
        (fields.parse_capacity, "1,000,000", 1e6),
        (fields.parse_capacity, "500,500,800", (500, 500, 800)),
        (fields.parse_capacity, "1 100; 900", (1100, 900)),
        (OPTIONS["depot"].parse, "(-22.805996 -43.377694)", (-22.805996, -43.377694)),
        (OPTIONS["means"].parse, "1,2; 3.5,4", ((1, 2), (3.5, 4))),
    ],
)
def test_typed_settings_read_back(parse, typed, value):
    assert parse(typed) == value
    assert parse(fields.as_text(parse(typed))) == value


@pytest.mark.parametrize(
    ("parse", "typed"),
    [
        (fields.parse_capacity, "1,500"),
        (fields.parse_capacity, "12,5"),
        (fields.parse_capacity, "120,500"),
        (fields.parse_capacity, "1.011,18"),
        (fields.parse_capacity, "1,500, 2,000"),
        (fields.parse_capacity, "lots"),
        (OPTIONS["depot"].parse, "40,35, -3,69"),
    ],
)
def test_doubtful_text_is_refused(parse, typed):
    with pytest.raises(InputError, match="Type"):
        parse(typed)


def test_users_text_is_not_markdown():
    assert widgets.plain("![a](b) *c* :red[d]") == r"\!\[a\]\(b\) \*c\* \:red\[d\]"


def test_serving_refuses_a_busy_port_and_a_missing_file(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(InputError, match="--port"):
        serve(busy.getsockname()[1])
    with pytest.raises(InputError, match="no rules file"):
        serve(None, [tmp_path / "absent.txt"])
