"""The EM run as one HTML file that plays with no network."""

import base64
import gzip
import hashlib
import html
from string import Template

from roundsman._support.phrases import count
from roundsman.comparison.models import TITLES
from roundsman.model.problem import Problem
from roundsman.planning.plan import Plan
from roundsman.player import Run, assets, build_payload
from roundsman.player.panels import variant
from roundsman.territories.result import Territories


def run_page_bytes(problem: Problem, territories: Territories, plan: Plan | None = None) -> bytes:
    """The player with this run inside it. Given the ``plan``, its last step draws the trips."""
    run = Run(territories.history, vehicles=territories.vehicles, plan=plan)
    payload = build_payload([run], problem, territories.feature_names)
    script = assets.script("page")
    fitted = count(len(territories), "territory", "territories")
    size = f"{count(len(problem.stops), 'stop')}, {fitted}"
    page = Template(assets.page()).substitute(
        title=html.escape(problem.stops.name),
        subtitle=f"{TITLES[variant(territories.history)]}: {size}",
        styles=assets.styles(),
        markup=assets.markup(),
        payload=base64.b64encode(gzip.compress(payload, 6, mtime=0)).decode(),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode()
