"""The words of an address, folded so that two ways to write one street come out the same."""

import re
from collections.abc import Container, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from anyascii import anyascii

MOST_LETTERS = 300  # of an address; the rest is not read
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYS = {key: (row, at) for row, keys in enumerate(_KEYBOARD) for at, key in enumerate(keys)}
_SOUND_ALIKE = ("sz", "cs", "ck", "iy", "ij", "vw", "bp", "dt")


def tokens(text: str) -> list[str]:
    """Words, numbers and commas, in plain small letters. An abbreviation keeps its full stop.

    A postcode of two parts keeps only its district. That of Britain or Canada gains an ``@``.
    """
    text = anyascii(re.sub(r"(?i)(?<=\bn)\.?[º°]|[º°ª](?! de )", "^", text[:MOST_LETTERS])).lower()
    text = re.sub(r"'(?=s\b)|(?<=\b[a-z])\.(?=(?:le|so|z?za|[gl]o)\b)", "", text)
    text = re.sub(r"\b(\d{4,5})-\d{3,4}\b|\b(\d{5})\d{3}\b", r"\1\2", text)
    text = re.sub(r"\b([a-z]{1,2}\d[a-z\d]?) ?\d[a-z][a-z\d]\b", r",@\1,", text)
    text = re.sub(r"(?<=\d)(?:(?:st|nd|rd|th|er|eme)\b|o(?= de ))", "", text)
    return re.findall(r"@\w+|\d{1,9}\^?|[a-z]+\.?|[,#]", re.sub(r"[;\n()|]| - ", ",", text))


def ways_to_write(name: str) -> list[str]:
    """``Mühlweg`` is also typed ``Muehlweg``."""
    spelt_out = name.lower().translate(_SPELT_OUT)
    return [name] if spelt_out == name.lower() else [name, spelt_out]


def _words(text: str) -> frozenset[str]:
    return frozenset(word for each in text.split() for word in tokens(each))


def _spellings(groups: str) -> dict[str, str]:
    """Each word of each group, with the group's first."""
    return {word: group.split()[0] for group in groups.split("|") for word in _words(group)}


# The kinds of street that stand before a name, and those that follow it or are joined to it.
_LEADING = _spellings(
    "rua r rue|calle c cl cll carrer|av ave avd avda avn avenue avenida avinguda|via v|viale vle"
    "|bd blvd boul bld bv boulevard bulevar|pl place plaza plz pza placa praca pca pc piazza pzza"
    "|corso cso cours|largo lgo lg|vicolo vlo|travessa tv trav travesia|alameda al allee all"
    "|estrada estr est|ctra carretera|paseo pso po passeig|camino cno chemin ch chem|impasse imp"
    "|route rte|quai|beco bc|ronda rda|rodovia rod|acesso|passage pasaje pje passagem"
)
_JOINED = _spellings(
    "st str strasse straat street|weg wg|gasse|pl platz plein pln|alameda allee|laan ln lane|ring"
    "|damm|ufer|gracht gr|kade|singel|dijk|steeg|katu|tie|kuja kj|polku|ranta|aukio|gatan|vägen"
)
_TRAILING = _JOINED | _spellings(
    "rd road|av ave avenue|dr drive|pl place|ct court|cl close|cres crescent|sq square|way wy"
    "|terr tce terrace|bd blvd boulevard|gdns gardens|hwy highway|pkwy parkway|cir circle|gr grove"
)
_TITLES = _spellings(
    "st saint sainte ste sankt sint san sant são santo santa sto sta|n north|s south|e east|w west"
    "|dr doctor doktor docteur doutor doutora dra dottor dott|prof professor professora profesor"
    "|gen gal gral general generale|cel coronel|mal marechal|pe padre|eng engenheiro|sen senador"
    "|pres pdte president presidente|sra senhora señora|ntra nuestra nossa nsa|cap capitão|mt mount"
    "|ten tenente|burg burgemeester bgm bürgermeister|fbg faubourg|ne northeast|nw northwest"
    "|se southeast|sw southwest"
)
_SHORT = _LEADING | _TRAILING | _TITLES
_COMPOUND = re.compile(rf"(..+?)({'|'.join(word for word in _JOINED if word != 'st')})")
_LINKS = _words(
    "de del della delle dei degli dell da do dos das di du des la le les el los las l d"
)
_BY_SURNAME = ("via", "viale", "corso", "largo", "vicolo", "piazza")  # given names are left out

NUMBER_SIGNS = _words("n no nr nro num numero number #")
ADDITIONS = _words("bis ter quater")
FLOORS = _words("floor fl og ug stock etage étage piso planta andar piano krs kerros verdieping")
# A number that follows one of these is not the house's.
UNITS = _words(
    "flat apt apartment unit suite ste room whg wohnung top app appt appartement bat bâtiment esc"
    " escalier porte puerta pta portal escalera ap apto apartamento bloco bl sala loja conj int"
    " interno scala bus as asunto rappu box"
)
_SIDES = _words(
    "ground rear basement left right eg dg links rechts mitte hinterhaus vorderhaus rdc gauche"
    " droite bajo izq izda izquierda dcha der derecha ático casa fundos frente esq dto térreo hs"
    " huis hoog boven"
)
OF_FLATS = FLOORS | UNITS | _SIDES


class Name(NamedTuple):
    """A street's name, taken apart. ``Av. de la Paz`` has the kind ``av`` and the core ``paz``."""

    kind: str
    core: str
    spelt: str  # all its letters, with nothing shortened or left out
    words: tuple[str, ...]  # without those that only link others
    stem: str  # the core's last word, unless that is very short
    anchor: str  # what any abbreviation keeps: the stem's start, and the numbers

    @property
    def key(self) -> str:
        return f"{self.core} {self.kind}"

    @property
    def is_blank(self) -> bool:
        """Whether it has no words, or just one such as ``Rua``, as on unfinished maps."""
        return not self.core or (self.spelt in _LEADING and self.spelt not in _TRAILING)

    @property
    def marks(self) -> list[str]:
        """Its numbers and single letters, in which a slip gives a neighbour's name."""
        words = self.words[bare(self.words[0]) in _LEADING :]
        short = (_TITLES.get(word, word) for word in map(bare, words))
        return [word for word in short if len(word) == 1 or word.isdigit()]


def bare(token: str) -> str:
    return token.rstrip(".^")


@lru_cache(maxsize=2**16)
def name_of(typed: tuple[str, ...]) -> Name:
    """The name that these `tokens` spell."""
    linked = (word for word, after in pairwise(typed) if word not in _LINKS or after.isdigit())
    words = (*linked, *typed[-1:])
    core, kind = [bare(word) for word in words] or [""], ""
    joined, leads = _COMPOUND.fullmatch(core[-1]), len(core) > 1 and core[0] in _LEADING
    if leads and not (len(core[0]) == 1 and (joined or core[-1] in _TRAILING)):  # or an initial
        kind = _LEADING[core.pop(0)]
    elif len(core) > 1 and core[-1] in _TRAILING:
        kind = _TRAILING[core.pop()]
    elif joined:
        core[-1], kind = joined[1], _JOINED[joined[2]]
    short = "".join(_SHORT.get(word, word) if len(word) > 1 else word for word in core)
    stem = next((word for word in reversed(core) if len(word) > 2), core[-1])
    anchor = stem[:3] + "".join(filter(str.isdigit, core))
    return Name(kind, short, "".join(map(bare, typed)), words, stem, anchor)


def near(typed: str, known: Container[str]) -> list[str]:
    """The known spellings that have one letter more, less or other, or two of them exchanged."""
    splits = [(typed[:at], typed[at:]) for at in range(len(typed) + 1)]
    edits = [head + tail[1:2] + kept + tail[2:] for head, tail in splits for kept in ("", tail[:1])]
    cuts = [*splits, *((head, tail[1:]) for head, tail in splits)]
    edits += [head + letter + tail for head, tail in cuts for letter in _KEYS]
    return sorted({edit for edit in edits if edit in known})


def is_slip(typed: Name, known: Name, spelling: str) -> bool:
    """Whether one edit from this ``spelling`` of a name is a slip, and hardly another street."""
    if typed.marks != known.marks or (spelling == known.key and typed.kind != known.kind):
        return False
    if not typed.kind and known.kind and known.core in typed.spelt:
        return True  # in the word for "street"
    own = typed.key if spelling == known.key else typed.spelt
    if re.sub(r"(.)\1", r"\1", own) == re.sub(r"(.)\1", r"\1", spelling):
        return len(known.core) > 2  # a letter is doubled, or is not
    changed = [(a, b) for a, b in zip(own, spelling, strict=False) if a != b]
    if len(own) == len(spelling) and len(changed) == 1:
        likely = _easily_mixed_up(*changed[0])
        # Names differ most readily at their ends: Paulo and Paula, Jaraguá and Paraguá.
        pairs = zip((typed.core, *typed.words), (known.core, *known.words), strict=False)
        inside = all(a[:1] + a[-1:] == b[:1] + b[-1:] for a, b in pairs if len(a) == len(b))
        return len(known.core) >= 4 if likely else len(known.core) >= 7 and inside
    plural = typed.core.rstrip("s") == known.core.rstrip("s") and known.words[0] in _LEADING
    return min(len(typed.core), len(known.core)) >= 4 and not plural


def _easily_mixed_up(a: str, b: str) -> bool:
    (row, at), (other_row, other_at) = _KEYS.get(a, (9, 0)), _KEYS.get(b, (-9, 0))
    beside = abs(row - other_row) <= 1 and abs(at - other_at) <= 1
    return beside or "".join(sorted(a + b)) in _SOUND_ALIKE


def is_short_for(typed: Name, known: Name) -> bool:
    """``Annank.``, ``Via G. Verdi``, or ``Mayor`` for ``Calle Mayor``."""
    ours, theirs = typed.words, known.words
    leading = bare(theirs[0]) in _LEADING
    if leading and not typed.kind and typed.core == known.core:
        return len(known.core) > 3
    if theirs[0] in _BY_SURNAME and typed.kind == known.kind and 1 < len(ours) < len(theirs):
        theirs = (theirs[0], *theirs[1 - len(ours) :])
    telling = len(ours) == len(theirs) and any(len(bare(word)) > 2 for word in ours[leading:])
    return telling and all(map(_shortens, ours, map(bare, theirs)))


def _shortens(typed: str, word: str) -> bool:
    start, joined = bare(typed), _COMPOUND.fullmatch(word)
    if joined and (own := _COMPOUND.fullmatch(start)):
        return (own[1], _JOINED[own[2]]) == (joined[1], _JOINED[joined[2]])
    cut = typed.endswith(".") or len(start) == 1 or bool(joined and len(start) > len(joined[1]))
    same = _SHORT.get(start, start) == _SHORT.get(word, word)
    return same or (cut and word.startswith(start) and not start.isdigit())


def town_key(typed: Sequence[str]) -> str:
    return "".join(_TITLES.get(word, word) for word in map(bare, typed) if word not in _LINKS)
