"""The player's words for a table, which has rows and components instead of a delivery job's."""

import re
from collections.abc import Collection

_OF_TABLES = {
    "stop": "row",
    "stops": "rows",
    "Stops": "Rows",
    "territory": "component",
    "territories": "components",
    "Territory": "Component",
    "Each ellipse": "Each component",
}


def for_table(text: str, own_names: Collection[str] = ()) -> str:
    """One of the player's texts in a table's words. The user's ``own_names`` in it are kept."""
    phrases = "|".join(map(re.escape, [*sorted(own_names, key=len, reverse=True), *_OF_TABLES]))
    words = _OF_TABLES | {name: name for name in own_names}
    return re.sub(rf"(?<!\w)({phrases})(?!\w)", lambda found: words[found[0]], text)
