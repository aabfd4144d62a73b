"""Files to hand out: for each driver, a page and a GPX file that hold nothing of the others."""

import io
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from roundsman.planning.plan import Plan
from roundsman.writing.driver_sheets import driver_page_bytes
from roundsman.writing.itinerary import details, require_legal
from roundsman.writing.maps import driver_gpx_bytes

_LONGEST_NAME = 50  # characters, of up to four bytes each
_DEVICES = ("con", "prn", "aux", "nul", *(f"{p}{n}" for p in ("com", "lpt") for n in range(10)))


def handouts(plan: Plan) -> dict[str, bytes]:
    """Each file's content by its name, which is the vehicle's. Planar stops get no GPX.

    Args:
        plan: A legal plan.
    """
    require_legal(plan, "it is not handed out")
    problem, extra, files = plan.problem, details(plan.problem), {}
    names = file_names(problem.fleet.name(vehicle - 1) for vehicle in plan.days)
    for vehicle, name in zip(plan.days, names, strict=True):
        files[f"{name}.html"] = driver_page_bytes(plan, vehicle, extra)
        if problem.stops.geographic:
            files[f"{name}.gpx"] = driver_gpx_bytes(plan, vehicle, extra)
    return files


def file_names(texts: Iterable[str]) -> Iterator[str]:
    """Users' ``texts`` as names of files or folders that every system takes, and tells apart.

    Letters and digits of any script are kept. A name that is taken, by an earlier text or by a
    device of Windows, is followed by ``(2)``.
    """
    uses = Counter(_DEVICES)
    for text in texts:
        kept = (
            letter if unicodedata.category(letter)[0] in "LMN" or letter in "-_'" else " "
            for letter in unicodedata.normalize("NFKC", text)
        )
        name = " ".join("".join(kept).split())[:_LONGEST_NAME].strip(" -") or "Unnamed"
        key = name.upper().casefold()  # Windows compares capitals, and macOS small letters
        uses[key] += 1
        yield name if uses[key] == 1 else f"{name} ({uses[key]})"


def zip_bytes(files: Mapping[str, bytes]) -> bytes:
    """An archive of ``files``, which gives each content by its name."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
