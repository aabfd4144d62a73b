"""What docs/method.md says of the code is true."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

METHOD = (Path(__file__).parents[2] / "docs" / "method.md").read_text(encoding="utf-8")


def test_every_dotted_name_resolves():
    names = re.findall(r"`([a-z_]+(?:\.\w+)+)`", METHOD)
    assert len(names) > 30
    for name in names:
        assert resolve_name(f"roundsman.{name}")


def test_the_example_raises_f_and_prices_the_full_territory(capsys):
    (example,) = re.findall(r"```python\n(.*?)```", METHOD, re.DOTALL)
    names = {}
    exec(example, names)
    objectives = [float(line.split()[0]) for line in capsys.readouterr().out.splitlines()]
    assert objectives == sorted(objectives)
    assert (names["prices"] > 0).tolist() == [True, False]
    assert names["mixture"].weights == pytest.approx([0.55, 0.45])
