"""What column names mean, in English, Spanish, Portuguese, French, German, Italian and Dutch.

A name is cut into plain words by `words_of`, and each pattern here matches one such word.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from roundsman.reading.numbers import MASSES, unit_named
from roundsman.reading.times import time_unit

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
    "units|unidades|" + "|".join(_MEASURES[m] for m in _MEASURES if m not in ("weight", "volume")),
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
    r"|(?:distribution|fulfil+ment|logistics) cent(?:re|er)|centr[eo] d[ei] distribu[a-zçãó]+"
    r"|cedis?|cd|(?:verteil|logistik)zentrum|distributiecentrum"
)
TOTAL = (
    r"(?i)(?:grand |sub[ -]?|sous[ -]|gran )?(?:totals?|totale[sn]?|totaal|totaux|totais"
    r"|sum|suma|soma|somme|somma|(?:gesamt|zwischen|end)?summe|gesamt\w*|insgesamt|ergebnis"
    r"|eindtotaal)"
)

_WINDOW = (
    r"tw|(?:time|delivery)?(?:window|slot)s?|ventanas?|franja|horari[oa]s?|janelas?|fenetres?"
    r"|creneaux?|plages?|horaires?|\w*fenster|o(?:e)?ffnungszeit(?:en)?|lieferzeit(?:en)?|finestr[ae]"
    r"|fascia|orari[oa]?|\w*vensters?|tijdvak|openingstijd(?:en)?|levertijd"
)
_TIME = r"times?|hours|horas?|tiempo|tempo|temps|heures?|(?:uhr)?zeit|ora|tijd"
_OPENS = (
    r"opens?|opening|earliest|ready|apertura|abertura|abre|ouverture|ouvre|o(?:e)?ffn(?:et|ung)"
    r"|geoffnet|frue?hest\w*|apre|vroegst\w*|opent|(?:tw|window)(?:start|open|begin)"
)
_CLOSES = (
    r"closes?|closing|latest|due|deadline|cierre|cierra|fechamento|fermeture|ferme"
    r"|schlie(?:ss|ß)\w+|spae?test\w*|chiusura|chiude|laatst\w*|sluit\w*|(?:tw|window)(?:end|close)"
)
_FROM = (
    r"start|begin|from|after|early|desde|inici\w+|debut|von|ab|beginn|anfang|inizio|dalle|van|vanaf"
    r"|(?:start|begin)(?:time|zeit|tijd)"
)
_UNTIL = (
    r"end|to|until|till|before|by|late|finish|hasta|fin|final|fim|ate|bis|ende|fine|alle|tot"
    r"|einde?|ei?nd(?:time|zeit|tijd)"
)
_VISIT = (
    r"delivery|deliver|visit\w*|stop|customer|entrega|parada|livraison|arret|liefer\w*|anlieferung"
    r"|besuch|consegna|lever\w*|bezoek|business|store|shop|recepcion|recebimento|reception"
    r"|arrive|arrival|appointment|appt|termin|llegada|chegada|arrivee|ankunft|arrivo|aankomst"
)
_SERVICE = (
    r"service|servicio|servico|servizio|dwell|unload\w*|handling|atencion|atendimento|descarga"
    r"|dechargement|scarico|sosta|lossen|duration|duracion|duracao|duree|\w*dauer|durata|\w*duur"
    r"|(?:service|stop+|stand|entlade|ablade|los|bedien|dwell)(?:time|zeit|tijd)"
)
_PICKUP = (
    r"pick|pickups?|collect\w*|returns?|empties|backhaul|recogidas?|retiro|devolucion\w*|coletas?"
    r"|recolhas?|enlevements?|ramass\w+|reprises?|retour\w*|abhol\w+|leergut|rue?cknahme|ritir[oi]"
    r"|res[oi]|ophal\w+|ophaal\w*|afhal\w+|emballage"
)
_FILLER = (
    r"\d+|of|at|on|in|up|per|de|del|da|do|di|d|du|la|l|date|site|est|estimat\w+|estimad\w+|estime\w*"
    r"|planned|expected|avg|hh|mm|hhmm|original"
)
DIMENSION = r"height|width|length|axles?|hohe|altura|hauteur"
SIZE = rf"{DIMENSION}|weight|size|tonnage|ride|transit"
_PAIR = r"pair\w*|sibling|preceden\w+|predecessor|successor|pareja|paire|paar|coppia"
_SKILL = (
    r"skills?|specialt\w+|requires|requirements?|habilidad\w*|competen[cz]\w+|fae?higkeit\w*"
    r"|qualifi[ck]ation\w*|vaardighe\w+|restric\w+"
)
_VEHICLE = (
    r"vehicles?|fleet|trucks?|vans?|lorr(?:y|ies)|drivers?|couriers?|vehiculos?|flota|camion\w*"
    r"|conductor\w*|veiculos?|frota|motoristas?|vehicules?|flotte|chauffeurs?|fahrzeuge?|fuhrpark"
    r"|fahrer|lkws?|veicol[oi]|flotta|mezzi|autisti|voertuig(?:en)?|wagenpark|vloot"
    r"|volunteers?"
)
PAYLOAD = r"payload|nutzlast|zuladung|portata|laadvermogen|utile|nosivost|nosnost|ładownosc"
CAPACITY = rf"\w*[ck]apa[csz]it\w*|capacidade?s?|[ck]apa?[cz]?|{PAYLOAD}"
SHIPMENT = r"shipments?|consignment|job|request|envio|remessa|envoi|\w*sendung|spedizione|zending"
STOPS = r"stops|drops|visits|deliveries|orders|paradas|entregas|stopps|arrets"
KINDS = r"type|kind|role|category|tipo|typ|art|soort|categor\w+|action|activity|task|operation"
PICKUP_MARK = rf"(?i)p|pu|pick[ -]up|{_PICKUP}|enlèvement"

# Words for what has happened already.
_PAST = (
    r"creat\w+|updat\w+|modifi\w+|placed|ordered|booked|booking|submitted|received|logged|scan\w*"
    r"|paid|payment|export\w*|import\w*|print\w*|sync\w*|\w*stamp|actual|real|result\w*|previous"
    r"|delivered|completed|fulfil+ed|shipped|dispatched|confirmed|cancel\w+|packed|picked|arrived"
    r"|eta|etd|call\w*|invoice\w*|purchase\w*|checkout|birth\w*|regist\w+|cread[oa]|creacion"
    r"|criad[oa]|criacao|cadastro|emissao|cree|erstell\w+|erfass\w+|geandert|bestell\w+|aangemaakt"
    r"|bestel\w+|a[ct]+ualiza\w+|entregad[oa]|entregue|geliefert|current|odometer|mileage"
)
# Words for money, contact details, remarks and the vehicle as a machine.
_RECORD = (
    r"\w*price|\w*costs?|\w*kosten|\w*preis|prix|precio|preco|prezzo|prijs|cena|cost[eo]|custo|cout"
    r"|value|valor|valeur|\w*wert|importe|montant|\w*betrag|bedrag|subtotal|tax|vat|iva|mwst|fees?|tip"
    r"|discount|revenue|balance|credit|cod|eur|usd|gbp|rate|wage|salary|prize|reward"
    r"|\w*phone|tel|tele?fon\w*|mobile?|movil|celular|handy|fax|e?mail|post(?:al)?(?:code)?"
    r"|zip\w*|plz|cep|sku|ean|barcode|url|signature|notes?|notas?|comments?|remarks?|instructions?"
    r"|description|observa\w+|bemerkung\w*|hinweis\w*|comm?enta\w+|opmerking\w*|address|status"
    r"|year|ano|annee|anno|baujahr|bouwjaar|model\w*|fuel|consum\w+|verbrauch|mpg|co|kwh"
)
_ORDER = r"orders?|pedido|commande|auftrag\w*|ordine|zamowienia|sale"
_DATE = r"date|day|weekday|fecha|dia|data|jour|datum|tag|giorno|dag"
_DATE_FILLER = r"\d+|of|de|del|da|do|di|du|la|original|dd|mm|yyyy"
_DELIVERY = (
    r"deliver\w*|visit\w*|service|route|run|tour|drop|planned|plan|scheduled|requested|dispatch|ship"
    r"|entrega|reparto|livraison|tournee|liefer\w*?|consegna|lever\w*?|bezorg\w*?"
)
_CUSTOMER = r"(?:customer|cust|client|cliente|kunden?|klant|account)(?:id|nr|nummer|code|name)?"
_LABEL = (
    r"id|ids|code|codigo|codice|ref\w*|no|nr|num|number|numero|\w*nummer|index|seq\w*|sequence|vin"
    r"|plate|route|date|fecha|datum|data|day|week|floor|piso|etage|stock|house|priorit\w+|prioridade?"
    r"|rank|score|level|tier|days|age|alt|altitude|elev\w*|accuracy|distance|km|miles"
)

# The parts of an address. A name fits as in `_FLEET`, and the first fit counts.
_ADDRESS = (
    r"\w*add?resse?s?|addr|\w*adres|\w*anschrift|direccion|domicilio|endereco|morada|indirizzo"
    r"|\w*osoite"
)
_STREET = (
    r"street|streetname|road|calle|rua|logradouro|rue|voie|stra(?:ss|ß)e|str|via|straat\w*|katu"
)
_NUMBER = r"number|numero|nummer|num|nr|no|n"
_HOUSE = r"house|street|building|haus|huis"
_ADDRESS_PARTS = (
    ("line 2", f"{_ADDRESS}|{_STREET}", "2"),
    ("number", r"house(?:number|no)|h(?:au|ui)s(?:nummer|nr)|hnr|civico", f"{_NUMBER}|?"),
    ("addition", r"\w*toevoeging|huisletter|zusatz"),
    (
        "postcode",
        r"post(?:al|ale)?(?:code)?|zip\w*|plz|postleitzahl|cep|cp|cap|postinumero",
        "code|codigo|codice|?",
    ),
    (
        "town",
        r"city|town|village|ciudad|localidad|poblacion|municipio|cidade|localidade|ville|commune"
        r"|(?:wohn)?ort|stadt|gemeinde|citta|comune|localita|(?:woon)?plaats|stad|kaupunki"
        r"|postitoimipaikka",
    ),
    ("street", _STREET, "name|nom|nome|nombre|?"),
    ("address", _ADDRESS),
    ("plain number", _NUMBER),
    ("place", r"location|place|where|lugar|ubicacion|local|lieu|standort|luogo|locatie"),
)
_ADDRESS_FILLER = rf"{_DESTINATION}|{_ORIGIN}|{_ADDRESS}|1|line|full|home|of|de|del|da|do|di|d|la"

_COST = r"(?:costs?|cost[eo]s?|custos?|couts?|kosten|rate|price|tari\w+|eur|usd)"
_MAX = r"(?:max\w*|massim[oa]|maks\w*|limite?)"
_BREAK = r"(?:break|lunch|descanso|pausa|almoco|almuerzo|pausen?|pauze)"
_DEPOT = r"(?:depot|deposito|warehouse|location|base|almacen|lager|standort|magazzino)"
_SHIFT = r"(?:shift|work\w*|turno|jornada|schicht|dienst|service|available|tw|window|ventana)"
DISTANCE = r"(?:distan\w+|km|kilomet\w+|miles?|strecke|entfernung|afstand)"
DURATION = rf"(?:{_TIME}|dura\w+|duree|dauer|duur|minu\w+|stunden|uren|ore)"
# A fleet's columns. A name fits if each of its words is in one of the groups, and each group that
# does not end in "?" has a word. The first fit counts.
_FLEET = (
    ("break_from", _BREAK, f"{_FROM}|earliest", f"{_TIME}|{_WINDOW}|?"),
    ("break_until", _BREAK, f"{_UNTIL}|latest", f"{_TIME}|{_WINDOW}|?"),
    ("break_minutes", rf"{_BREAK}|pausen(?:dauer|zeit)", f"{DURATION}|length|?"),
    ("reload_minutes", r"reload\w*|recarga|recharge\w*|nachlade\w*|ricarico|herla\w+", "time|?"),
    ("fixed_cost", _COST, r"fix\w*|fij[oa]|fiss[oa]|vaste?|day|daily|dia|jour|tag", "km|?"),
    ("fixed_cost", "fixkosten"),
    ("distance_cost", _COST, DISTANCE, "unit|variable|variavel|running|?"),
    ("hour_cost", _COST, r"hour\w*|h|hr|hora|heure|horaire|stunde|ora|orario|uur"),
    ("max_distance", _MAX, DISTANCE, "total|route|travel|?"),
    ("max_distance", "range|autonomi[ae]|reichweite|actieradius", f"{DISTANCE}|?"),
    ("max_minutes", _MAX, rf"{DURATION}|{_SHIFT}|arbeitszeit|werktijd", "total|route|?"),
    ("trips", "trips|viajes|viagens|tournees|voyages|touren|fahrten|viaggi|ritten", f"{_MAX}|?"),
    ("capacity", CAPACITY, f"{_MAX}|weight|load|peso|carga|poids|gewicht|units|pallets|?"),
    ("capacity", f"{_MAX}|utile", "weight|load|peso|carga|poids|charge|gewicht|carico"),
    ("count", "count|quantity|qty|available|cantidad|quantidade|quantite|anzahl|quantita|aantal"),
    ("count", "number|num|n|no|nombre|numero", "vehicles|vehiculos|veiculos|vehicules|veicoli"),
    ("start", "start|origin|origen|origem|home|inicio|salida|depart|partenza|begin|startdepot"),
    ("start", _DEPOT, rf"{_FROM}|origin|origen|home|salida|depart|partenza|name|id|?"),
    ("end", "end|finish|destination|destino|fin|fim|arrivee|ziel|ende|arrivo|einde?|enddepot"),
    ("end", _DEPOT, rf"{_UNTIL}|return|llegada|arrivee|ziel|arrivo", "name|id|?"),
    ("start", _ADDRESS, "start|origin|salida|depart|partenza"),
    ("end", _ADDRESS, "end|finish|destination|destino|llegada|arrivee|ziel|arrivo"),
    ("earliest", f"{_OPENS}|{_FROM}|schichtbeginn|departure", f"{_TIME}|{_SHIFT}|?"),
    ("latest", f"{_CLOSES}|{_UNTIL}|schichtende", f"{_TIME}|{_SHIFT}|?"),
    ("hours", f"{_WINDOW}|{_SHIFT}|arbeitszeit|werktijd(?:en)?", f"{_TIME}|?"),
    ("name", "name|nombre|nome|nom|naam|label|bezeichnung"),
    ("name", rf"id|{_VEHICLE}|plate|placa|patente|matricula|kennzeichen|targa|kenteken|type"),
    ("name", "code|registration|reg|callsign"),
)
_FLEET_FILLER = rf"{_FILLER}|{_VEHICLE}|por|par|pro|je|al|kgs?|t|tons?|tonnes|lbs?|m3|l"


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """``Längengrad_GPS2`` as ``langengrad``, ``gps``, ``2``."""
    letters = unicodedata.normalize("NFKD", name[:200].replace("º", " ").replace("°", " "))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", plain).lower()
    spaced = re.sub(rf"\b({_BEFORE})(?=(?:lat|lon|lng|long|[xy]|l\w+itude)\b)", r"\1 ", spaced)
    spaced = re.sub(rf"\b(lat|lon|lng|long|[xy])(?=(?:{_AFTER})\b)", r"\1 ", spaced)
    return tuple(re.findall(r"(?<![^\W_])(?:m|м|ft)3\b|[^\W\d_]+|\d+", spaced))


@lru_cache(maxsize=4096)
def says(name: str, pattern: str) -> bool:
    """Whether any word of the name matches."""
    return any(re.fullmatch(pattern, word) for word in words_of(name))


@lru_cache(maxsize=4096)
def axes_of(name: str) -> list[str]:
    """The axes that a name mentions, in its order. ``Y (latitude)`` is only a latitude."""
    found = [axis for word in words_of(name) for axis in _AXES if re.fullmatch(_AXES[axis], word)]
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


def _fits(name: str, *groups: str, filler: str = _FILLER) -> bool:
    """Whether the name consists of words of the groups, with one of each that is not optional."""
    patterns = [group.removesuffix("|?") for group in (*groups, filler)]
    unknown = (w for w in words_of(name) if not any(re.fullmatch(p, w) for p in patterns))
    complete = all(group.endswith("|?") or says(name, group) for group in groups)
    return complete and all(map(time_unit, unknown))


def clock_role(name: str) -> str | None:
    """``opens``, ``closes`` or ``window``, for a name that may be of a stop's hours."""
    about = f"{_WINDOW}|{_TIME}|{_VISIT}|service|?"
    if says(name, f"{_FROM}|{_UNTIL}"):  # ``Open until``, ``order_start_time``
        about = f"{_OPENS}|{_ORDER}|available|requested|preferred|{about}"
    for role, side in (("closes", f"{_CLOSES}|{_UNTIL}"), ("opens", f"{_OPENS}|{_FROM}")):
        if _fits(name, side, about):
            return role
    return "window" if _fits(name, f"{_WINDOW}|{_TIME}", about) else None


def surely_clock(name: str) -> bool:
    """Whether the name is of a limit in time, as ``start`` or ``time`` need not be."""
    bounded = says(name, f"{_FROM}|{_UNTIL}") and says(name, f"{_TIME}|{_VISIT}")
    return bounded or says(name, f"{_WINDOW}|{_OPENS}|{_CLOSES}")


def names_service(name: str) -> bool:
    about = f"{_TIME}|{_VISIT}|?"
    counted = any(time_unit(word) in ("minutes", "seconds") for word in words_of(name))
    at_stop = _fits(name, _TIME, "stop|parada|arret|visit\\w*|site")
    plain = counted and _fits(name, about) and (says(name, f"{_TIME}|{_VISIT}") or len(name) > 3)
    return _fits(name, _SERVICE, about) or at_stop or plain


def names_pickup(name: str) -> bool:
    others = [word for word in words_of(name) if demand_rank(word) is None]
    return says(name, _PICKUP) and _fits(" ".join(others), f"{_PICKUP}|is|?")


def names_pair(name: str) -> bool:
    """Whether the column ties a pick-up to its delivery."""
    placed = says(name, "pick|pickup|recogida|coleta|abhol\\w*") and bool(axes_of(name))
    return placed or says(name, _PAIR) or _fits(name, f"{_PICKUP}|delivery", "index|node|for|stop")


def names_limit(name: str) -> bool:
    """Whether a column reads like a limit on the plan, whatever it holds."""
    timed = says(name, _SERVICE) and says(name, f"{_TIME}|mins?|minutes")
    bound = says(name, _VEHICLE) and says(name, r"allowed|required|only|permit\w+|type|max\w*")
    size = says(name, rf"{_MAX}|allowed") and says(name, SIZE)
    slot = clock_role(name) is not None and says(name, _WINDOW)
    need = says(name, _SKILL) and not says(name, "shipping|approval|id|age|photo|proof|cash")
    return need or slot or timed or bound or size or names_pair(name)


def names_fleet_limit(name: str) -> bool:
    """Whether a fleet's further column reads like a limit on the vehicle."""
    role = "name" if names_vehicles(name) else (fleet_role(name) or ("name",))[0]
    limits = f"{CAPACITY}|{_MAX}|{_BREAK}|shift|turno|schicht|hours|range|speed|rest"
    return role not in ("name", "count") or says(name, limits)


def names_record(name: str) -> bool:
    """Whether a column plainly limits nothing, as a phone number or the time of ordering."""
    of_order = says(name, _ORDER) and says(name, f"{_TIME}|date|at|last")
    wanted = says(name, f"{_WINDOW}|{_OPENS}|{_CLOSES}|{_FROM}|{_UNTIL}|{_VISIT}|{_SERVICE}")
    money = re.search("[€$£¥]", name) or words_of(name) in (("total",), ("amount", "due"))
    past = says(name, _PAST) and not says(name, _WINDOW)  # a booked slot is still to come
    return says(name, _RECORD) or bool(money) or past or (of_order and not wanted)


def names_label(name: str) -> bool:
    """Whether a column's numbers tell rows apart or rank them, and are no amounts to carry."""
    return says(name, _LABEL) or id_rank(name) is not None or not words_of(name)


def date_rank(name: str) -> int | None:
    """0 for a name such as ``delivery date``, 1 for a plain ``date``, and None for any other."""
    if _fits(name, _DATE, rf"{_DELIVERY}|{_TIME}|?", filler=_DATE_FILLER):
        return 0 if says(name, _DELIVERY) else 1
    joined = _fits(name, rf"(?:{_DELIVERY})s?(?:{_DATE})", filler=_DATE_FILLER)
    return 0 if joined or _fits(name, "deliver(?:ed)?", "on|at") else None


def may_name_date(name: str) -> bool:
    """Whether it may be the day on which an order was placed, recorded or delivered."""
    dated = says(name, rf"{_ORDER}|{_PAST}|orderdate") or date_rank(name) is not None
    return dated and not says(name, r"birth\w*")


def names_customer(name: str) -> bool:
    return _fits(name, _CUSTOMER, r"id|cod\w+|ref|no|nr|num\w*|name|nom\w*|?")


@lru_cache(maxsize=4096)
def address_part(name: str) -> str | None:
    """Which of `_ADDRESS_PARTS` a column is named for."""
    if says(name, _NUMBER) and says(name, f"{_HOUSE}|{_STREET}"):
        joined = says(name, "and|und|y|e|et|en|mit") or re.search("[+&/,]", name)
        return "street" if joined else "number"
    fitting = (
        part for part, *groups in _ADDRESS_PARTS if _fits(name, *groups, filler=_ADDRESS_FILLER)
    )
    return next(fitting, None)


def names_address(names: Iterable[str]) -> bool:
    """Whether a row is a header with a column of addresses."""
    short = [name for name in names if len(name) < 40 and not re.search(r"\d\d|[3-9]", name)]
    return any(address_part(name) in ("street", "address") for name in short)


def same_subject(of_stops: str, of_fleet: str) -> bool:
    """Whether two names speak of one thing, as ``needs_tail_lift`` and ``Tail lift`` do."""
    around = rf"{_FLEET_FILLER}|{_MAX}|{CAPACITY}|{_SKILL}|is|has|needs?|required|total|customer"
    ours, theirs = (
        "".join(word for word in words_of(name) if not re.fullmatch(around, word))
        for name in (of_stops, of_fleet)
    )
    return ours == theirs and (bool(ours) or (says(of_stops, _SKILL) and says(of_fleet, _SKILL)))


def names_minutes(name: str) -> bool:
    """Whether a name counts minutes, other than those of driving."""
    counted = says(name, r"mins|minu\w+") or "(min" in name.casefold()
    return counted and not says(name, r"driv\w+|travel\w*|fahr\w+|transit|delay|late")


def names_vehicles(name: str) -> bool:
    """Of a sheet or a list."""
    return _fits(name, _VEHICLE, "list|data|table|types?|info|my|our|?")


def lists_vehicles(names: Sequence[str]) -> bool:
    """Whether a header has a capacity, and no demand."""
    sizes = [name for name in names if len(name) < 40 and says(name, CAPACITY)]
    sure = [name for name in sizes if not says(name, f"{PAYLOAD}|cap")]
    demands = [name for name in names if demand_rank(name) in (0, 1, 2)]
    return bool(sure) and len(names) > 1 and set(demands) <= set(sizes)


def names_depots(name: str) -> bool:
    depots = r"depots?|depositos?|warehouses?|almacen(?:es)?|entrepots?|lager|depositi|hubs?"
    return _fits(name, depots, "list|data|table|?")


def fleet_role(name: str) -> tuple[str, int] | None:
    """A fleet column's role, and how far down the table it was found."""
    for rank, (role, *groups) in enumerate(_FLEET):
        if _fits(name, *groups, filler=_FLEET_FILLER):
            return role, rank
    return None


def unit_in(name: str) -> str | None:
    """The unit of time in ``service_s`` or ``Max (h)``. ``opening hours`` has none."""
    words = words_of(name)
    counted = says(name, rf"{_MAX}|{_SERVICE}|{_BREAK}|reload")
    units = [time_unit(w) for w in words if counted or not re.fullmatch(_TIME, w)]
    return next(filter(None, units[::-1]), None)
