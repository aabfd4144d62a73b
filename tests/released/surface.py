"""The names that the manual shows. ``python -m tests.released.surface`` prints them.

``interface.json`` is that output at the latest release. Write it again only at a release.
"""

import inspect
import json
import re
from importlib import import_module
from pathlib import Path

from roundsman.cli.commands import roundsman as command_line

MODULES = ["", ".advice", ".comparison", ".lessons", ".plots", ".project"]
MADE_BY_FUNCTIONS = {"Plan", "Stops", "Comparison", "Densities", "Features", "SeedStudy", "Sweep"}


def shown_words(root):
    """Those in the code of the user's manual."""
    pages = {root / "README.md", *root.glob("docs/*.md")} - {root / "docs/architecture.md"}
    code = re.findall(r"```.*?```|`[^`]+`", "\n".join(map(Path.read_text, pages)), re.DOTALL)
    return set(re.findall(r"\w+", " ".join(code).replace("-", "_").replace("__", " ")))


def names_of(value):
    """Its parameters in order, then its members after a dot."""
    takes_none = value.__name__ in MADE_BY_FUNCTIONS or "Error" in value.__name__
    names = [] if takes_none else list(inspect.signature(value).parameters)
    if inspect.isclass(value):
        members = {*dir(value), *getattr(value, "__dataclass_fields__", ())}
        names += sorted(f".{name}" for name in members if not name.startswith("_"))
    return names


def public_objects():
    found = {"roundsman.settings.Settings": import_module("roundsman.settings").Settings}
    for module in (import_module(f"roundsman{suffix}") for suffix in MODULES):
        found |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    return found


def flags():
    """For each command, its options, each with any of its choices."""
    return {
        name: [
            f"{flag} {choice}".strip()
            for option in command.params
            for flag in [*option.opts, *option.secondary_opts]
            for choice in getattr(option.type, "choices", [""])
            if flag.startswith("--")
        ]
        for name, command in {"": command_line, **command_line.commands}.items()
    }


if __name__ == "__main__":
    shown = shown_words(Path.cwd())
    python = {
        path: [name for name in names_of(value) if name.lstrip(".") in shown]
        for path, value in public_objects().items()
        if value.__name__ in shown
    }
    blocks = (
        f' "{title}": {{\n'
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        + "\n }"
        for title, entries in {"python": python, "flags": flags()}.items()
    )
    print("{\n" + ",\n".join(blocks) + "\n}")
