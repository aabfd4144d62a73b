"""The player's files as text, for a page that must hold everything inline."""

import re
from functools import cache
from pathlib import Path

_WEB = Path(__file__).parent / "web"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+)\.js";\n', re.MULTILINE)


def markup() -> str:
    return (_WEB / "player.html").read_text(encoding="utf-8")


def styles() -> str:
    return (_WEB / "player.css").read_text(encoding="utf-8")


def page() -> str:
    """The frame of a page that stands alone, with ``$name`` where its parts go."""
    return (_WEB / "page.html").read_text(encoding="utf-8")


@cache
def script(entry: str) -> str:
    """The module ``web/<entry>.js`` and all that it imports, joined into one.

    There is no bundler, so the modules share a scope and their top-level names must differ.
    """
    joined: dict[str, str] = {}

    def add(name: str) -> None:
        source = (_WEB / f"{name}.js").read_text(encoding="utf-8")
        for needed in _IMPORT.findall(source):
            if needed not in joined:
                add(needed)
        joined[name] = re.sub(r"^export (?!default)", "", _IMPORT.sub("", source), flags=re.M)

    add(entry)
    return "\n".join(joined.values())
