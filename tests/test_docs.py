"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import plotly.graph_objects as go
import pytest

from roundsman.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def in_a_clone(tmp_path, monkeypatch):
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(go.Figure, "show", lambda figure: None)


@pytest.mark.usefixtures("in_a_clone")
@pytest.mark.parametrize("page", ["README.md", "docs/reference.md", "docs/notebooks.md"])
def test_the_python_examples_give_a_legal_plan(page):
    names = {}
    for code in blocks(page, "python"):
        exec(code, names)
    plan = names["plan"]
    stops = plan.problem.stops
    assert sorted(stop for trip in plan.trips for stop in trip.stops) == list(range(len(stops)))
    assert max(stops.demand[trip.stops].sum() for trip in plan.trips) <= 1000 + 1e-9


@pytest.mark.usefixtures("in_a_clone")
def test_the_readmes_commands_succeed():
    lines = "".join(blocks("README.md", "sh")).splitlines()
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("roundsman ")]
    assert len(commands) == 3
    for arguments in commands:
        with pytest.raises(SystemExit) as ending:
            main(arguments)
        assert ending.value.code == 0


@pytest.mark.usefixtures("in_a_clone")
def test_the_example_of_learning_keeps_customers_with_their_driver(monkeypatch):
    monkeypatch.setattr("roundsman.learning.em.STAGES", ((1, (0.3, 0.45)),))
    names = {}
    exec(*blocks("docs/learning.md", "python"), names)
    assert (len(names["days"]), names["days"].same_driver > 0.8) == (20, True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
