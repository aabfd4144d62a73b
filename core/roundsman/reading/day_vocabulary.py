"""What the columns of a working day are called, in the languages of `vocabulary`."""

import re
from collections.abc import Sequence

from roundsman.reading import vocabulary
from roundsman.reading.cells.times import time_unit
from roundsman.reading.vocabulary import says, words_of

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
    r"end|to|until|till|before|late|hasta|fin|final|fim|ate|bis|ende|fine|alle|tot|einde?"
    r"|ei?nd(?:time|zeit|tijd)"
)
_VISIT = (
    r"delivery|deliver|visit\w*|stop|customer|entrega|parada|livraison|arret|liefer\w*|anlieferung"
    r"|besuch|consegna|lever\w*|bezoek|business|store|shop|recepcion|recebimento|reception"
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
_PAIR = r"pair\w*|sibling|preceden\w+|predecessor|successor|pareja|paire|paar|coppia"
_SKILL = (
    r"skills?|specialt\w+|requires|requirements?|habilidad\w*|competen[cz]\w+|fae?higkeit\w*"
    r"|qualifi[ck]ation\w*|vaardighe\w+|restric\w+"
)
_VEHICLE = (
    r"vehicles?|fleet|trucks?|vans?|lorr(?:y|ies)|drivers?|couriers?|vehiculos?|flota|camion\w*"
    r"|conductor\w*|veiculos?|frota|motoristas?|vehicules?|flotte|chauffeurs?|fahrzeuge?|fuhrpark"
    r"|fahrer|lkws?|veicol[oi]|flotta|mezzi|autisti|voertuig(?:en)?|wagenpark|vloot"
)
CAPACITY = r"[ck]apa[csz]it\w*|capacidade?s?|payload|nutzlast|zuladung|portata|laadvermogen"
KINDS = r"type|kind|role|category|tipo|typ|art|soort|categor\w+|action|activity|task|operation"
PICKUP_MARK = rf"(?i)p|pu|pick[ -]up|{_PICKUP}|enlèvement"

_COST = r"(?:costs?|cost[eo]s?|custos?|couts?|kosten|rate|price|tari\w+|eur|usd)"
_MAX = r"(?:max\w*|massim[oa])"
_BREAK = r"(?:break|lunch|descanso|pausa|almoco|almuerzo|pausen?|pauze)"
_DEPOT = r"(?:depot|deposito|warehouse|location|base|almacen|lager|standort|magazzino)"
_SHIFT = r"(?:shift|work\w*|turno|jornada|schicht|dienst|service|available|tw|window|ventana)"
_DISTANCE = r"(?:distan\w+|km|kilomet\w+|miles?|strecke|entfernung|afstand)"
_DURATION = rf"(?:{_TIME}|dura\w+|duree|dauer|duur|minu\w+|stunden|uren|ore)"
# A fleet's columns. A name fits if each of its words is in one of the groups, and each group that
# does not end in "?" has a word. The first fit counts.
_FLEET = (
    ("break_from", _BREAK, f"{_FROM}|earliest", f"{_TIME}|{_WINDOW}|?"),
    ("break_until", _BREAK, f"{_UNTIL}|latest", f"{_TIME}|{_WINDOW}|?"),
    ("break_minutes", rf"{_BREAK}|pausen(?:dauer|zeit)", f"{_DURATION}|length|?"),
    ("reload_minutes", r"reload\w*|recarga|recharge\w*|nachlade\w*|ricarico|herla\w+", "time|?"),
    ("fixed_cost", _COST, r"fix\w*|fij[oa]|fiss[oa]|vaste?|day|dia|jour|tag"),
    ("fixed_cost", "fixkosten"),
    ("distance_cost", _COST, _DISTANCE, "unit|?"),
    ("hour_cost", _COST, r"hour\w*|h|hr|hora|heure|horaire|stunde|ora|orario|uur"),
    ("max_distance", _MAX, _DISTANCE, "total|route|travel|?"),
    ("max_distance", "range|autonomi[ae]|reichweite|actieradius", f"{_DISTANCE}|?"),
    ("max_minutes", _MAX, rf"{_DURATION}|{_SHIFT}|arbeitszeit|werktijd", "total|route|?"),
    ("trips", "trips|viajes|viagens|tournees|voyages|touren|fahrten|viaggi|ritten", f"{_MAX}|?"),
    ("capacity", CAPACITY, f"{_MAX}|weight|load|peso|carga|poids|gewicht|units|pallets|?"),
    ("capacity", f"{_MAX}|utile", "weight|load|peso|carga|poids|charge|gewicht|carico"),
    ("count", "count|quantity|qty|available|cantidad|quantidade|quantite|anzahl|quantita|aantal"),
    ("count", "number|num|n|no|nombre|numero", "vehicles|vehiculos|veiculos|vehicules|veicoli"),
    ("start", "start|origin|origen|origem|home|inicio|salida|depart|partenza|begin|startdepot"),
    ("start", _DEPOT, rf"{_FROM}|origin|origen|home|salida|depart|partenza|name|id|?"),
    ("end", "end|finish|destination|destino|fin|fim|arrivee|ziel|ende|arrivo|einde?|enddepot"),
    ("end", _DEPOT, rf"{_UNTIL}|return|llegada|arrivee|ziel|arrivo", "name|id|?"),
    ("earliest", f"{_OPENS}|{_FROM}|schichtbeginn|departure", f"{_TIME}|{_SHIFT}|?"),
    ("latest", f"{_CLOSES}|{_UNTIL}|schichtende", f"{_TIME}|{_SHIFT}|?"),
    ("hours", f"{_WINDOW}|{_SHIFT}|arbeitszeit|werktijd(?:en)?", f"{_TIME}|?"),
    ("name", "name|nombre|nome|nom|naam|label|bezeichnung"),
    ("name", rf"id|{_VEHICLE}|plate|placa|patente|matricula|kennzeichen|targa|kenteken|type"),
)
_FLEET_FILLER = rf"{_FILLER}|{_VEHICLE}|por|par|pro|je|al|kgs?|t|lbs?|m3|l"


def _fits(name: str, *groups: str, filler: str = _FILLER) -> bool:
    """Whether the name consists of words of the groups, with one of each that is not optional."""
    known = "|".join(group.removesuffix("|?") for group in (*groups, filler))
    return all(re.fullmatch(known, word) or time_unit(word) for word in words_of(name)) and all(
        group.endswith("|?") or says(name, group) for group in groups
    )


def clock_role(name: str) -> str | None:
    """``opens``, ``closes`` or ``window``, for a name that may be of a stop's hours."""
    about = f"{_WINDOW}|{_TIME}|{_VISIT}|service|?"
    for role, side in (("opens", f"{_OPENS}|{_FROM}"), ("closes", f"{_CLOSES}|{_UNTIL}")):
        if _fits(name, side, about):
            return role
    return "window" if _fits(name, f"{_WINDOW}|{_TIME}", about) else None


def surely_clock(name: str) -> bool:
    """Whether the name is of a limit in time, as ``start`` or ``time`` need not be."""
    return says(name, f"{_WINDOW}|{_OPENS}|{_CLOSES}") or (
        says(name, f"{_FROM}|{_UNTIL}") and says(name, f"{_TIME}|{_VISIT}")
    )


def names_service(name: str) -> bool:
    about = f"{_TIME}|{_VISIT}|?"
    counted = any(time_unit(word) in ("minutes", "seconds") for word in words_of(name))
    at_stop = _fits(name, _TIME, "stop|parada|arret|visit\\w*|site")
    plain = counted and _fits(name, about) and (says(name, f"{_TIME}|{_VISIT}") or len(name) > 3)
    return _fits(name, _SERVICE, about) or at_stop or plain


def names_pickup(name: str) -> bool:
    others = [word for word in words_of(name) if vocabulary.demand_rank(word) is None]
    return says(name, _PICKUP) and _fits(" ".join(others), f"{_PICKUP}|is|?")


def names_pair(name: str) -> bool:
    """Whether the column ties a pick-up to its delivery."""
    placed = says(name, "pick|pickup|recogida|coleta|abhol\\w*") and bool(vocabulary.axes_of(name))
    return placed or says(name, _PAIR) or _fits(name, f"{_PICKUP}|delivery", "index|node|for|stop")


def names_limit(name: str) -> bool:
    """Whether a column reads like a limit on the plan, whatever it holds."""
    timed = says(name, _SERVICE) and says(name, f"{_TIME}|mins?|minutes")
    bound = says(name, _VEHICLE) and says(name, r"allowed|required|only|permit\w+|type|max\w*")
    return says(name, f"{_WINDOW}|{_SKILL}") or timed or bound or names_pair(name)


def names_vehicles(name: str) -> bool:
    """Of a sheet or a list."""
    return _fits(name, _VEHICLE, "list|data|table|types?|info|my|our|?")


def lists_vehicles(names: Sequence[str]) -> bool:
    """Whether a header has a capacity, and no demand."""
    sizes = [name for name in names if len(name) < 40 and says(name, CAPACITY)]
    sure = [name for name in sizes if not says(name, "payload")]
    demands = [name for name in names if vocabulary.demand_rank(name) in (0, 1, 2)]
    return bool(sure) and len(names) > 1 and set(demands) <= set(sizes)


def names_depots(name: str) -> bool:
    depots = r"depots?|depositos?|warehouses?|almacen(?:es)?|entrepots?|lager|depositi|hubs?"
    return _fits(name, depots, "list|data|table|?")


def fleet_role(name: str) -> tuple[str, int] | None:
    """A fleet column's role, and how far down the table it was found."""
    for rank, (role, *groups) in enumerate(_FLEET):
        if _fits(name, *groups, filler=_FLEET_FILLER):
            return role, rank
    return ("earliest", len(_FLEET)) if _fits(name, "earliest", _FROM, _TIME + "|?") else None


def unit_in(name: str) -> str | None:
    """The unit of time in ``service_s`` or ``Max (h)``. ``opening hours`` has none."""
    words = words_of(name)
    counted = says(name, rf"{_MAX}|{_SERVICE}|{_BREAK}|reload")
    units = [time_unit(w) for w in words if counted or not re.fullmatch(_TIME, w)]
    return next(filter(None, units[::-1]), None)
