"""What column names mean, in English, Spanish, Portuguese, French, German, Italian and Dutch."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from roundsman.reading.cells.numbers import MASSES, unit_named

_AXES = {
    "lat": r"latt?it?ud\w*|lattitude|lat|lati|(geo)?breite|breitengrad|breedte(graad)?",
    "lon": r"lon?gt?it?ud\w*|lon|lng|long|longi|(geo)?lae?nge|lae?ngengrad|lengte(graad)?",
    "x": r"x|eastings?|east|rechtswert|ostwert",
    "y": r"y|northings?|north|hochwert|nordwert",
}
# Words that are run together with an axis: gpslat, xcoord, deliverylongitude.
_BEFORE = (
    "geo|gps|wgs|utm|rd|pos|loc|map|point|k?c?oord(?:inat[ae]|enada|inaat)?|cust(?:omer)?|stop"
    "|site|dest(?:ination)?|delivery|drop(?:off)?|pickup|ship(?:to)?|origin|start|end|depot"
    "|decimal|kunden|liefer"
)
_AFTER = "k?c?oord(?:inat[ae]|inaat)?|pos|deg|dec|dd|wgs"
_POSITION = (
    r"wkt|geom|geometry|geo|gps|points?|[ck]oord\w*|position|posicion|posicao|posizione|positie"
    r"|(geo)?location|geopoint|ubicacion|localizacion|localizacao|localisation|standort|locatie"
    r"|latlo?ng?|lo?ng?lat|xy"
)
_DESTINATION = (
    r"deliver\w*|drop\w*|dest\w*|to|ship\w*|customer|cust|client\w*|stop|entrega|livraison"
    r"|liefer\w*|ziel|kunden?|consegna|lever\w*|klant|end"
)
_ORIGIN = (
    r"pick\w*|orig\w*|from|start|source|depot|warehouse|hub|store|restaurant|sender|bill\w*"
    r"|recogida|coleta|depart|abhol\w*|ritiro|driver|vehicle|old|centroid|city"
)

# What fills a vehicle. The words for weight and volume come from further languages too.
_MEASURES = {
    "weight": r"\w*weights?|wt|wgt|kgs?|kilos?|kilogram\w*|lbs?|pesos?|poids|\w*gewicht|mass[ae]?"
    r"|tonnes|tons|toneladas|waga|masa|vaha|hmotnost|tezina|teza|vikt|vekt|vægt|paino|agırlık"
    r"|agirlik|greutate|suly|tomeg|berat|вес|масса|вага|кг|重量",
    "volume": r"\w*volumen?|vol|m3|cbm|cube|cubic|cuft|ft3|cubagem|cubicaje|litres|liters?|litros"
    r"|litri|objetosc|objem|zapremina|volym|volum|tilavuus|hacim|объем|м3|体积",
    "loading metres": r"ldm|lademeter|laadmeters?",
    "pallets": r"\w*pall?ets?|\w*pal+ett?en?s?|plts?|palety|pallar|bancali|tarimas|skids"
    r"|stellplatze",
    "cages": r"\w*cages|rolls|roll?containers?|trolleys|dollies",
    "boxes": r"box|boxes|cases|cartons?|kartons?|crates|totes|cajas|caixas|caisses|kisten|dozen"
    r"|kratten|scatole|casse",
    "parcels": r"parcels?|packages?|pkgs|bultos|paquetes|pacotes|volumes|colis|[ck]olli|pakete"
    r"|pacchi|pakketten|paczki",
    "barrels": r"kegs|barrels|drums|cylinders|fasser|barriles|futs",
    "bags": r"bags|sacks|sacos|sacs|sacke|zakken",
    "seats": r"seats|passengers|pax|pupils|pasajeros|passageiros|asientos|plazas|passagers"
    r"|sitze|sitzplatze|fahrgaste|passeggeri|zitplaatsen",
    "pieces": r"quantity|quantities|qty|cantidad|quantidade|qtde?|quantite|qte|\w*menge|quantita"
    r"|qta|aantal|anzahl|hoeveelheid|stuks|stue?ck|pieces|pcs|items|articles",
}
# From the surest sign of a demand to the weakest.
_DEMANDS = (
    r"demands?|demand[ae]|nachfrage|bedarf|domanda|vraag",
    _MEASURES["weight"],
    r"load|payload|carga|charge|ladung|carico|lading",
    "|".join(["units|unidades", *list(_MEASURES.values())[2:]]),
    _MEASURES["volume"] + "|size",
    r"amount|orders",
)
_NOT_DEMAND = (
    r"id|ref|code|date|time|price|cost|value|eur|usd|gbp|due|paid|max\w*|min|limit|capacity"
    r"|capacidad|class|type|category|uom|einheit|vehicle|truck|van|fee|fees"
)
_IDS = (
    r"id|ids|uuid|identifi\w+|(?:stop|order|customer|cust|client|gift|object|delivery|f)id",
    r"ref|refer[ei]n\w+|codigo|cod|codice|code|\w+nummer|nummer|\w*nr|no|num|number|numero|n"
    r"|key|order|pedido|commande|auftrag|ordine|bestelling|tracking|stop|parada|node",
    r"name|nombre|nome|nom|naam|customer|client|cliente|kunde|klant|label|title|site|store",
)
_NOT_ID = (
    r"post\w*|zip|plz|cp|cep|cap|\w*phone|tel\w*|mobile|fax|house|haus\w*|huis\w*|street|vehicle"
    r"|driver|route|truck|van|trip|depot|zone|area|region|country|city|date|time|type|status|of"
    r"|product|sku|original"
)

DEPOT = r"(?i)d[eé]p[oô]t|dep[oó]sito"
WAREHOUSE = (
    r"(?i)warehouse|almac[eé]n|armaz[eé]m|entrep[oô]t|(?:zentral)?lager|magazzino|magazijn|hub|dc"
    r"|(?:distribution|fulfil+ment|logistics) cent(?:re|er)|centr[eo] d[ei] distribu\pL+|cedis?|cd"
    r"|(?:verteil|logistik)zentrum|distributiecentrum"
)
TOTAL = (
    r"(?i)(?:grand |sub[ -]?|sous[ -]|gran )?(?:totals?|totale[sn]?|totaal|totaux|totais"
    r"|sum|suma|soma|somme|somma|(?:gesamt|zwischen|end)?summe|gesamt\w*|insgesamt|ergebnis"
    r"|eindtotaal)"
)


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """``Längengrad_GPS2`` as ``langengrad``, ``gps``, ``2``."""
    letters = unicodedata.normalize("NFKD", name[:200].replace("º", " ").replace("°", " "))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", plain).lower()
    spaced = re.sub(rf"\b({_BEFORE})(?=(?:lat|lon|lng|long|[xy]|l\w+itude)\b)", r"\1 ", spaced)
    spaced = re.sub(rf"\b(lat|lon|lng|long|[xy])(?=(?:{_AFTER})\b)", r"\1 ", spaced)
    return tuple(re.findall(r"(?<![^\W_])(?:m|м|ft)3\b|[^\W\d_]+|\d+", spaced))


def says(name: str, pattern: str) -> bool:
    """Whether any word of the name matches."""
    return any(re.fullmatch(pattern, word) for word in words_of(name))


def axes_of(name: str) -> list[str]:
    """The axes that a name mentions, in its order. ``Y (latitude)`` is only a latitude."""
    found = [
        axis
        for word in words_of(name)
        for axis, pattern in _AXES.items()
        if re.fullmatch(pattern, word)
    ]
    degrees = [axis for axis in found if axis in ("lat", "lon")]
    return list(dict.fromkeys(degrees or found))


def axis_of(name: str) -> str | None:
    """``lat``, ``lon``, ``x`` or ``y``, if the name stands for just one of them."""
    axes = axes_of(name)
    return axes[0] if len(axes) == 1 else None


def qualifier(name: str) -> tuple[str, ...]:
    """A name without its axis, which is the same for both columns of a pair."""
    return tuple(word for word in words_of(name) if not axes_of(word))


def names_position(name: str) -> bool:
    return len(axes_of(name)) == 2 or says(name, _POSITION)


def names_axes(names: Iterable[str]) -> bool:
    """Whether a row names both coordinates, each in a cell of its own."""
    axes = {axis_of(name) for name in names if len(name) < 80}
    return {"lat", "lon"} <= axes or {"x", "y"} <= axes


def relevance(name: str) -> int:
    """How likely a position of this name is where the delivery goes, from 0 to 3."""
    if says(name, _ORIGIN):
        return 0
    if says(name, _DESTINATION):
        return 3
    return 1 if qualifier(name) and axes_of(name) else 2


def demand_rank(name: str) -> int | None:
    """0 for the surest name of a demand, and None for a name that is not one."""
    counts_things = says(name, "of|de|di|num|nb|total") or words_of(name)[:1] in (("no",), ("n",))
    if says(name, _NOT_DEMAND) or (says(name, "no|nr|number") and not counts_things):
        return None
    if says(name, "charge") and not says(name, "kg|t|poids|totale") and len(words_of(name)) > 1:
        return None  # a load in French, but a fee in English
    return next((rank for rank, words in enumerate(_DEMANDS) if says(name, words)), None)


def measure_of(name: str) -> str | None:
    """What the amounts under this name measure, such as ``weight``, ``volume`` or ``pallets``."""
    if unit := unit_of(name):
        return "weight" if unit in MASSES else "volume"
    return next((measure for measure, words in _MEASURES.items() if says(name, words)), None)


def unit_of(name: str) -> str | None:
    """The unit of mass or volume in a name such as ``Weight (lbs)``."""
    return next(filter(None, map(unit_named, words_of(name)[::-1])), None)


def is_partial(name: str) -> tuple[bool, bool]:
    """A sort key that puts gross and total amounts first, and net or unit ones last."""
    part = says(name, r"net|nett?o\w*|unit|each|per|tare|avg|item")
    return part, not says(name, r"total\w*|gross|brut\w*|gesamt\w*")


def id_rank(name: str) -> int | None:
    """0 for the surest name of an id, and None for a name that is not one."""
    if says(name, _NOT_ID) or demand_rank(name) is not None:
        return None
    if name.strip() == "#":
        return 1
    return next((rank for rank, words in enumerate(_IDS) if says(name, words)), None)


def is_known(name: str) -> bool:
    """Whether a cell reads like the name of a column that matters here."""
    ranked = demand_rank(name) is not None or id_rank(name) is not None
    return len(name) < 80 and (ranked or bool(axes_of(name)) or names_position(name))
