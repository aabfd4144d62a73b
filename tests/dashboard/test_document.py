"""The document and its history, without Streamlit."""

import io
import random

import pandas as pd
import pytest

from roundsman.dashboard.document.session import MOST_STEPS, Session
from roundsman.dashboard.document.table import Source
from roundsman.errors import InputError
from roundsman.project.parts import stops_to_dict
from roundsman.reading import read_stops
from tests.dashboard.days import FRIDAY, LATE, OTHER_CITY, city, friday, mend


def any_change(session, rng, turn):
    document = session.document
    match rng.randrange(7):
        case 0:
            session.update({"vehicles": rng.randint(2, 9)})
        case 1:
            session.change("write", document.with_rules(f"count() <= {turn + 20}"))
        case 2:
            mend(session, "cells", [[2, {document.table.stops().columns.demand: str(turn)}]])
        case 3:
            mend(session, "cancel", [5])
        case 4:
            session.open(Source(f"{turn}.csv", OTHER_CITY))
        case 5:
            session.open(rng.choice(session.documents()).table.source)
        case 6:
            session.change("type", document.with_mistake("capacity", "x", str(turn)))


def test_undo_and_redo_retrace_any_run_of_changes():
    rng, session = random.Random(0), friday()
    keys = [session.document.key()]
    for turn in range(25):
        any_change(session, rng, turn)
        keys.append(session.document.key())
    for key in reversed(keys[:-1]):
        session.undo()
        assert session.document.key() == key
    for key in keys[1:]:
        session.redo()
        assert session.document.key() == key


def test_the_history_has_an_end_and_a_change_forgets_what_was_undone():
    session = friday()
    for seed in range(2 * MOST_STEPS):
        session.update({"seed": seed})
    assert len(session.steps) == MOST_STEPS
    session.undo()
    session.update({"restarts": 2})
    session.redo()
    assert (session.document.values["seed"], session.document.values["restarts"]) == (
        2 * MOST_STEPS - 2,
        2,
    )


def test_a_file_is_as_it_was_left_after_a_look_at_a_sample():
    session = friday()
    mend(session, "cells", [[1, {"weight": "17"}]])
    session.change("write", session.document.with_rules("pin S1 to 2"))
    left = session.document
    session.open(Source.of_sample("airports"))
    assert (session.document.values["vehicles"], session.document.rule_text) == (12, "")
    session.open(left.table.source)
    assert session.document is left


def test_each_sheet_keeps_its_own_mends():
    book = io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        for name, data in (("Friday", FRIDAY), ("Monday", OTHER_CITY)):
            pd.read_csv(io.BytesIO(data)).to_excel(writer, sheet_name=name, index=False)
    session = friday(book.getvalue())
    source, first = session.document.table.source, session.document.table.tab
    mend(session, "cells", [[1, {"weight": "17"}]])
    session.open(source, ({"Friday", "Monday"} - {first}).pop())
    assert (session.document.table.stops().demand[0], session.document.values["vehicles"]) == (5, 3)
    session.open(source, first)
    assert session.document.table.stops().demand[0] == 17


def test_what_the_user_set_stays_even_if_it_equals_the_samples():
    session = Session()
    assert session.document.values["shape"] == "free"
    session.update({"vehicles": 6})
    session.open(Source("friday.csv", FRIDAY))
    values = session.document.values
    assert (values["vehicles"], values["capacity"], values["shape"]) == (6, None, "compact")


def test_what_belongs_to_a_file_leaves_with_it():
    session = friday(city(51.5, -0.1).replace(b"depot,51.5,-0.1,,,\n", b""))
    session.update({"matrix": pd.DataFrame([[0.0]]), "features": ("volume",), "speed": 30.0})
    held = session.document.holding({"keep": {"S1": 1}, "depot": (51.5, -0.1)})
    session.change("hold", held.with_rules("pin S20 to 1\ncount() <= 20"))
    session.open(Source("other_city.csv", OTHER_CITY))
    assert set(session.document.chosen) == {
        "vehicles",
        "capacity",
        "iterations",
        "threads",
        "speed",
    }
    assert session.document.rule_lines == ["count() <= 20"]
    note = session.steps[-1].note
    assert "pin S20 to 1" in note
    assert "road distances stayed with friday.csv" in note


def test_a_matrix_may_be_given_before_its_stops():
    session = Session()
    session.update({"matrix": pd.DataFrame([[0.0]])})
    session.open(Source("friday.csv", FRIDAY))
    assert session.document.values["matrix"] is not None


def test_places_picked_on_the_map_go_when_the_coordinates_are_swapped():
    session = friday(means=((51.5, -0.1),) * 3)
    session.change("pick", session.document.with_settings({"depot": (51.5, -0.1)}, by="stops"))
    mend(session, "cells", [[1, {"lat": "51.51"}]])
    assert {"means", "depot"} <= set(session.document.chosen)
    mend(session, "options", {"swap": True})
    assert not {"means", "depot"} & set(session.document.chosen)


def test_a_comment_is_no_change_to_the_job():
    document = friday().document.with_rules('pin S1 to 2\napart kind == "#1"')
    assert (
        document.with_rules('# a\n\npin S1 to 2  # b\napart kind == "#1"').key() == document.key()
    )
    assert document.with_rules('pin S1 to 2\napart kind == "#2"').key() != document.key()


def test_a_late_order_keeps_the_mends_before_it_and_takes_more():
    session = friday()
    mend(session, "cells", [[1, {"weight": "17"}]])
    mend(session, "add", stops_to_dict(read_stops(LATE)))
    mend(session, "cells", [[25, {"weight": "9"}]])
    stops = session.document.table.stops()
    assert (stops.demand[0], stops.ids[-1], stops.demand[-1]) == (17, "L1", 9)
    assert stops.depot == (51.5, -0.1)
    with pytest.raises(InputError, match="already stops called L1"):
        mend(session, "add", stops_to_dict(read_stops(LATE)))


LOCKS = "hold 1 at 51.51, -0.11\ncount() <= 20\nhold 3 at 51.49, -0.09  # the river"


def locked(**settings):
    session = friday(**settings)
    session.change("lock", session.document.with_rules(LOCKS))
    return session


@pytest.mark.parametrize("data", [OTHER_CITY, b"id,x,y\nA,5000,0\nB,5003,1\nC,4998,-2\n"])
def test_a_lock_goes_with_its_map(data):
    session = locked()
    session.open(Source("elsewhere.csv", data))
    assert session.document.rule_text == "count() <= 20"
    assert "The lock “hold 1 at 51.51, -0.11” went" in session.steps[-1].note
    session.open(session.shelf[-1].table.source)
    assert session.document.rule_text == LOCKS


def test_a_lock_stays_for_another_day_in_the_same_town():
    session = locked()
    session.open(Source("monday.csv", city(51.505, -0.1, 17, "M")))
    assert (session.document.rule_text, session.steps[-1].note) == (LOCKS, "")


@pytest.mark.parametrize(
    ("change", "goes"),
    [
        ({"vehicles": 2}, True),
        ({"territories": 2}, True),
        ({"vehicles": None, "capacity": (90.0, 90.0)}, True),
        ({"vehicles": 2, "trips": 2}, False),
        ({"vehicles": None}, False),
    ],
)
def test_a_lock_goes_with_its_territory(change, goes):
    session = locked()
    session.update(change)
    assert session.document.rule_text == (LOCKS.rsplit("\n", 1)[0] if goes else LOCKS)
    assert ("The lock “hold 3 at" in session.steps[-1].note) == goes


def test_a_new_file_inherits_no_waiver_for_a_column_that_it_lacks():
    session = friday(waive=("volume", "kind"))
    session.open(Source("monday.csv", OTHER_CITY.replace(b"volume", b"note")))
    assert session.document.values["waive"] == ("kind",)
    assert "“volume”" in session.steps[-1].note
