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
from roundsman.player.wording import OF_A_JOB, Nouns
from roundsman.territories.result import Territories

_MODULES = ("drawing", "map", "cards", "panel", "player")  # each after those it imports


def component(nouns: Nouns = OF_A_JOB) -> dict[str, str]:
    """The player's markup, styles and script, under the names that Streamlit gives them.

    There is no bundler, so the modules share a scope and their top-level names must differ.
    """
    modules = "\n".join(_read(f"{name}.js") for name in _MODULES)
    script = re.sub(r"^import .*\n|^export (?!default)", "", modules, flags=re.MULTILINE)
    return {"html": nouns.fill(_read("player.html")), "css": _read("player.css"), "js": script}


def run_page_bytes(problem: Problem, territories: Territories, plan: Plan | None = None) -> bytes:
    """The player with this run inside it. Given the ``plan``, its last step draws the trips."""
    run = Run(territories.history, vehicles=territories.vehicles, plan=plan)
    payload = build_payload([run], problem, territories.feature_names)
    fitted = count(len(territories), "territory", "territories")
    model = variant(run.history)
    title = "Learnt territories" if model == "driven" else TITLES[model]
    about = f"{title}: {count(len(problem.stops), 'stop')}, {fitted}"
    return page_text(payload, problem.stops.name, about).encode()


def page_text(payload: bytes, title: str, subtitle: str, nouns: Nouns = OF_A_JOB) -> str:
    """The player with this payload inside it. The page's policy forbids it any request."""
    parts = component(nouns)
    parts["js"] += "await playPage();\n"
    return Template(_read("page.html")).substitute(
        parts,
        title=html.escape(title),
        subtitle=html.escape(subtitle),
        payload=base64.b64encode(gzip.compress(payload, 6, mtime=0)).decode(),
        script_hash=base64.b64encode(hashlib.sha256(parts["js"].encode()).digest()).decode(),
    )


def _read(name: str) -> str:
    return (Path(__file__).parent / "web" / name).read_text(encoding="utf-8")
