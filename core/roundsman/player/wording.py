"""The player's nouns: a delivery job has stops and territories, and a table rows and components."""

from typing import NamedTuple


class Nouns(NamedTuple):
    stop: str = "stop"
    stops: str = "stops"
    territory: str = "territory"
    territories: str = "territories"
    ellipse: str = "ellipse"

    def named(self) -> dict[str, str]:
        """Each by its name, and with a capital by its name with a capital."""
        plain = self._asdict()
        return plain | {name.title(): noun.title() for name, noun in plain.items()}

    def fill(self, template: str) -> str:
        """One of the player's own texts, with ``{stop}`` and the like in it."""
        return template.format_map(self.named())


OF_A_JOB, OF_A_TABLE = Nouns(), Nouns("row", "rows", "component", "components", "component")
