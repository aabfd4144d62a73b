import pickle
import random

import numpy as np
import pandas as pd
import pytest

from roundsman import InputError, read_stops
from roundsman.estimators.base import rule_table
from roundsman.model.fleet import Fleet
from roundsman.rules import RuleError, as_lines, rewriting
from roundsman.rules.rulebook import compile_table_rules
from roundsman.rules.table import StopTable
from tests.rules.jobs import SHOP, rulebook, shop

STOPS = shop()


def compiled(text):
    return rulebook(text, STOPS, 3).constraints


def test_pin_and_only_bar_every_other_vehicle():
    constraints = compiled('pin A1, "B 4" to 2\nonly 1-2 may take kind == "chilled"')
    kinds, allowed = constraints.access(6, 4)
    assert ["".join("-x"[int(a)] for a in allowed[kind]) for kind in kinds] == [
        *("-x--", "xxxx", "xxxx", "-x--", "xx--", "xxxx")
    ]


def test_links_name_their_stops():
    constraints = compiled("together A1, A2 and 007  # one street\n\nAPART A3, B5")
    assert constraints.together[0].name == "together A1, A2 and 007"
    assert constraints.together[0].stops.tolist() == [0, 1, 5]
    assert constraints.apart[0].stops.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ('kind == "frozen"', "101000"),
        ("KIND = FROZEN", "101000"),
        ("kind == “frozen”", "101000"),
        ("kind != 'dry'", "101011"),
        ('kind == ""', "000001"),
        ('kind in ["dry", "chilled"]', "010110"),
        ("kind not in (dry, chilled)", "101001"),
        ("demand >= 4", "111000"),
        ("kg == 5.0", "110000"),
        ("`box size` < 1.5", "000111"),
        ("postcode == 01", "110000"),
        ("postcode == 1", "000100"),
        ("id == 7", "000000"),
        ("x > 0 or kind == dry and kg > 4", "010111"),
        ("(x > 0 or kind == dry) and kg > 4", "010000"),
        ("not x > 0 and not kind == dry", "101000"),
    ],
)
def test_conditions_pick_the_stops(condition, expected):
    values = compiled(f"count({condition}) <= 1").limits[0].values
    assert "".join(str(int(value)) for value in values) == expected


@pytest.mark.parametrize(
    ("line", "lower", "upper"),
    [
        ("sum(kg) <= 12.5", -np.inf, 12.5),
        ("sum(kg) ≥ 2", 2, np.inf),
        ("2 <= sum(kg) <= 1e3", 2, 1000),
        ("9 >= sum(kg)", -np.inf, 9),
        ("count() == 3", 3, 3),
        ("1 < count() < 4", 2, 3),
        ("count() <= 2.5", -np.inf, 2),
    ],
)
def test_bounds(line, lower, upper):
    (limit,) = compiled(line).limits
    assert (limit.lower, *limit.upper) == (lower, upper)


def test_sums_and_distinct_values_take_conditions_and_skip_blanks():
    book = rulebook('sum("box size" where x < 0) <= 3\ndistinct(kind) <= 2', STOPS, None)
    assert book.constraints.limits[0].values.tolist() == [1.5, 2, 0, 0, 0, 0]
    assert book.constraints.distinct[0].codes.tolist() == [0, 1, 0, 1, 2, -1]
    assert "blank for 1 stop" in book.notices[0]


def test_sums_read_the_files_own_decimal_comma():
    stops = read_stops(b"id;x;y;demand;volume\na;1,5;200;3;0,25\nb;2,5;300;4;1,5\n")
    assert rulebook("sum(volume) <= 1", stops, 2).constraints.limits[0].values.tolist() == [
        0.25,
        1.5,
    ]


def test_a_value_that_no_stop_has_is_a_notice():
    book = rulebook('only 1 may take kind == "frozn"', STOPS, 2)
    assert not book.constraints
    assert book.notices == ('Rules, line 1: no stop has kind == "frozn". Did you mean frozen?',)


@pytest.mark.parametrize(
    ("line", "column", "words"),
    [
        ("togther A1, A2", 1, "Did you mean together?"),
        ("pin A11 to 2", 5, "Did you mean A1?"),
        ("pin A1 to 4", 11, "no vehicle 4: there are only 3"),
        ("pin A1 to 0", 11, "from 1"),
        ("pin A1 to 1, 2", 12, "only 1, 2 may take"),
        ("pin A1", 7, "Expected 'to', but the line ends"),
        ("together A1 A2", 13, "commas"),
        ("apart A1, A1", 11, "two different stops"),
        ("apart A1, A2 from A2", 1, "Both sides hold A2"),
        ("sum(postcod) <= 3", 5, "Did you mean postcode?"),
        ('sum("boxsize") <= 3', 5, 'Did you mean "box size"?'),
        ("sum(kind) <= 3", 5, 'stop A1 has "frozen"'),
        ("sum(kg) < 3", 9, "Write <= instead"),
        ("sum(kg) <= 1,000", 13, "no commas"),
        ("sum(kg) <= 1e999", 12, "a number"),
        ("sum(kg) <= nan", 12, "a number"),
        ("5 <= count() <= 3", 14, "No trip can meet"),
        ('count(kind == "dry) <= 3', 15, "not closed"),
        ("count(kg > heavy) <= 3", 12, "needs a number"),
        ("__import__('os').getcwd()", 1, "A rule starts with"),
        (f"count({'(' * 21}kg > 1{')' * 21}) <= 3", 27, "nest 20 deep"),
        (f"count({'not ' * 5000}kg > 1) <= 3", 87, "nest 20 deep"),
        ("together " + "A1, " * 30_000, 100_001, "100,000 characters"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_shown_at_its_line_and_column(line, column, words):
    with pytest.raises(RuleError) as caught:
        compiled(f"# Friday\r\n\r\n{line}")
    error = pickle.loads(pickle.dumps(caught.value))
    assert f"line 3, column {column}:" in str(error)
    assert words in error.problem
    assert len(str(error)) < 500


def test_the_number_of_totals_is_limited():
    with pytest.raises(RuleError, match=r"line 201.*200 of them"):
        compiled("\n".join(f"count() <= {most}" for most in range(1, 300)))


def test_an_id_must_name_one_planned_stop():
    stops = read_stops(b"id,x,y\nA,100,200\nA,300,400\nB,500,\nC,700,800\n")
    with pytest.raises(RuleError, match="2 stops have the id A"):
        rulebook("pin A to 1", stops, 2)
    with pytest.raises(RuleError, match="B is not a stop: its line, 4, was skipped"):
        rulebook("pin B to 1", stops, 2)
    assert rulebook('pin id == "A" to 1', stops, 2).constraints.bans[0].stops.tolist() == [
        0,
        1,
    ]


def test_any_jumble_of_tokens_compiles_or_is_a_rule_error():
    words = 'pin to only may take together apart from sum count distinct ( ) ( ) , , <= >= == " not'
    words = [*words.split(), "and", "or", "in", "where", "kg", "kind", "A1", "A2", "1", "2", "-3"]
    valid = ["pin A1 , A2 to 2", "1 <= sum ( kg where kind in ( 1 , 2 ) ) <= 2", "apart A1 from A2"]
    chance, outcomes = random.Random(0), set()
    table = StopTable.of_stops(STOPS)
    for _ in range(600):
        line = chance.choice(valid).split()
        at = chance.randrange(len(line))
        line[at : at + chance.randint(0, 3)] = chance.choices(words, k=chance.randint(0, 2))
        try:
            outcomes.add(type(compile_table_rules(" ".join(line), table, 3)).__name__)
        except RuleError:
            outcomes.add("refused")
    assert outcomes == {"Constraints", "refused"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_of_lines_is_read_and_named_in_errors(tmp_path, encoding):
    path = tmp_path / "friday.txt"
    line = 'count(kind == "Bäckerei") <= 4'
    path.write_bytes(f"{line}\r\n".encode(encoding))
    stops = read_stops(
        pd.DataFrame({"x": [1, 2, 3], "y": 0, "kind": ["Backerei", "Bäckerei", "Bar"]})
    )
    (limit,) = rulebook([path, str(path)], stops, 3).constraints.limits
    assert (limit.name, limit.values.tolist()) == (line, [0, 1, 0])
    path.write_text("count() <= 4\nsum(")
    with pytest.raises(RuleError, match=r"friday\.txt, line 2, column 5"):
        compiled(path)


def test_a_missing_file_and_a_strange_entry_are_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot read the rules file"):
        compiled(tmp_path / "absent.txt")
    with pytest.raises(InputError, match="not int"):
        compiled([3])


def test_text_marked_as_lines_is_never_a_path(tmp_path):
    path = tmp_path / "rules.py"
    path.write_text("raise SystemExit('ran')")
    with pytest.raises(RuleError, match="A rule starts with"):
        compiled(as_lines(str(path)))


def test_rules_apply_to_a_plain_table():
    table = pd.DataFrame({0: [1.0, 2.0, 3.0], "cold": [True, False, True]}, index=[7, 8, 9])
    text = "apart 7, 9\nsum(0 where cold == true) <= 4\nsum(demand) <= 9"
    constraints = compile_table_rules(
        text, rule_table(table, table, np.array([4.0, 5.0, 6.0]), 2), 2
    )
    assert constraints.apart[0].stops.tolist() == [0, 2]
    assert [limit.values.tolist() for limit in constraints.limits] == [[1, 0, 3], [4, 5, 6]]


def test_written_lines_read_back_whatever_the_ids():
    ids = ['6" pipe', "to", "not", "a, b", "#1", "O'Neil (rear)"]
    stops = read_stops(SHOP.assign(id=ids), id="id", geographic=False)
    for stop, name in enumerate(ids):
        line = rewriting.access_line(rewriting.id_list([name]), [2], Fleet())
        assert rulebook(line, stops, 2).constraints.bans[0].stops.tolist() == [stop]
    where = rewriting.condition("id", "!=", ids[:2])
    (limit,) = rulebook(
        rewriting.bound_line("sum", "box size", where, 1, 2.5), stops, 2
    ).constraints.limits
    assert (limit.values.tolist(), limit.lower, *limit.upper) == ([0, 0, 0, 0.5, 1, 1], 1, 2.5)


def test_cancelled_stops_leave_the_rules():
    text = "pin A1 to 2\ntogether A2, A1, A3 # street\napart A1, B5\napart A1, A2 from B5, 007"
    rewritten = rewriting.without_stops(text + "\ncount() <= 3", {"A1", "007"})
    assert rewritten.text.split("\n") == [
        "# pin A1 to 2",
        "together A2, A3 # street",
        "# apart A1, B5",
        "apart A2 from B5",
        "count() <= 3",
    ]
    assert rewritten.changed == tuple(text.split("\n"))


@pytest.mark.parametrize(
    ("line", "rewritten"),
    [
        ("only 1, 2 may take 1, A2", "only 1, 2 may take A2"),
        ("pin A2, 1 to 1", "pin A2 to 1"),
        ("must serve 1 and A2", "must serve A2"),
        ("apart kg == 1 from 1, A2", "apart kg == 1 from A2"),
        ("together kg in (1, 2)", "together kg in (1, 2)"),
        ("together 1 A2", "together 1 A2"),
    ],
)
def test_a_cancelled_id_is_not_taken_for_a_vehicle_or_a_value(line, rewritten):
    assert rewriting.without_stops(line, {"1"}).text == rewritten
