"""The public interface as plain data. ``python -m tests.released.surface`` prints it.

``interface.json`` is that output at the latest release. Write it again only at a release.
"""

import dataclasses
import inspect
import json
from importlib import import_module

import roundsman
from roundsman.cli.commands import roundsman as command_line

MODULES = ["", ".advice", ".comparison", ".lessons", ".plots", ".project"]
# A plan is made by the checker alone, and the others by the functions that return them.
RESULTS = {"Plan", "Stops", "Comparison", "Densities", "Features", "SeedStudy", "Sweep"}


def parameters(function):
    """``[name, kind, default]`` for each, in order."""
    return [
        [name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for name, each in inspect.signature(function).parameters.items()
        if name != "self"
    ]


def members(cls):
    """A class's own public attributes: parameters for a method, None for a value."""
    found = {}
    if dataclasses.is_dataclass(cls):
        found = dict.fromkeys(field.name for field in dataclasses.fields(cls))
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("roundsman"):
            for name in vars(base):
                if not name.startswith(("_", "set_")):
                    value = getattr(cls, name)
                    found[name] = parameters(value) if callable(value) else None
    return found


def python_interface():
    found = {}
    public = {"roundsman.settings.Settings": import_module("roundsman.settings").Settings}
    for suffix in MODULES:
        module = import_module(roundsman.__name__ + suffix)
        public |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    for path, value in public.items():
        plain_error = inspect.isclass(value) and value.__init__ is Exception.__init__
        hidden = value.__name__ in RESULTS or value.__name__ == "InputError" or plain_error
        found[path] = {
            "parameters": None if hidden else parameters(value),
            "members": members(value) if inspect.isclass(value) else {},
        }
    return found


def flags():
    """For each command, its arguments and options with the choices that each takes."""
    commands = {"": command_line, **command_line.commands}
    return {
        name: {
            flag: sorted(getattr(option.type, "choices", []))
            for option in command.params
            for flag in [*option.opts, *option.secondary_opts]
        }
        for name, command in commands.items()
    }


if __name__ == "__main__":
    sections = {"python": python_interface(), "flags": flags()}
    blocks = (
        f' "{title}": {{\n'
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        + "\n }"
        for title, entries in sections.items()
    )
    print("{\n" + ",\n".join(blocks) + "\n}")
