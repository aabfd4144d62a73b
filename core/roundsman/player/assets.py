"""The player's files as text, for the dashboard or joined into one page that needs no network."""

import base64
import gzip
import hashlib
import html
import re
from pathlib import Path
from string import Template

from roundsman._support.phrases import count
from roundsman.comparison.scorecard import TITLES
from roundsman.model.problem import Problem
from roundsman.planning.plan import Plan
from roundsman.player.payload import build_payload
from roundsman.player.steps import Run, variant
from roundsman.territories.result import Territories

_MODULES = ("drawing", "map", "cards", "panel", "player")  # each after those it imports


def component() -> dict[str, str]:
    """The player's markup, styles and script, under the names that Streamlit gives them.

    There is no bundler, so the modules share a scope and their top-level names must differ.
    """
    modules = "\n".join(_read(f"{name}.js") for name in _MODULES)
    script = re.sub(r"^import .*\n|^export (?!default)", "", modules, flags=re.MULTILINE)
    return {"html": _read("player.html"), "css": _read("player.css"), "js": script}


def run_page_bytes(problem: Problem, territories: Territories, plan: Plan | None = None) -> bytes:
    """The player with this run inside it. Given the ``plan``, its last step draws the trips."""
    run = Run(territories.history, vehicles=territories.vehicles, plan=plan)
    payload = build_payload([run], problem, territories.feature_names)
    parts = component()
    parts["js"] += "await playPage();\n"
    fitted = count(len(territories), "territory", "territories")
    page = Template(_read("page.html")).substitute(
        parts,
        title=html.escape(problem.stops.name),
        subtitle=f"{TITLES[variant(run.history)]}: {count(len(problem.stops), 'stop')}, {fitted}",
        payload=base64.b64encode(gzip.compress(payload, 6, mtime=0)).decode(),
        script_hash=base64.b64encode(hashlib.sha256(parts["js"].encode()).digest()).decode(),
    )
    return page.encode()


def _read(name: str) -> str:
    return (Path(__file__).parent / "web" / name).read_text(encoding="utf-8")
