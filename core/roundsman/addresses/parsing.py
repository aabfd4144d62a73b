"""Which words of an address are its street, its number, its town and its postcode.

No order is assumed. Every run of words that could be the street is tried against the index. A run
must be whole: ``Neue Bahnhofstraße`` is not ``Bahnhofstraße`` with a stray word before it.
"""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from roundsman.addresses import words
from roundsman.addresses.index import Index
from roundsman.addresses.words import Name, bare, name_of, tokens, town_key

_MOST_WORDS, _MOST_OF_TOWN, _MOST_TOKENS = 10, 5, 40


class Number(NamedTuple):
    value: int
    letter: str
    other: int  # a number beside it: a flat's, or the other end of a range; else −1
    leads: bool  # it stands before the street
    place: int  # among the tokens


class _Run(NamedTuple):
    """Words that may be the street's name."""

    name: Name
    places: range  # among the tokens
    numbers: list[Number]
    is_town: bool


class Address(NamedTuple):
    streets: set[int]
    named: bool  # whether those bear the typed name, and do not merely resemble it
    numbers: list[Number]  # several if it is unclear which is the house's
    towns: list[str]
    postcode: str
    unknown: bool  # some words are left over, which may name a town that the index lacks


def parse(index: Index, text: str) -> Address | None:
    """The likeliest reading of an address, given the streets and the towns that there are."""
    line = _Line(index, text)
    runs = sorted(line.runs(), key=lambda run: len(run.name.words), reverse=True)
    numbered = [run for run in runs if run.numbers] or runs
    for find in (_equal, _shortened, _mistyped):
        for run in numbered:
            if (find is _equal or not run.is_town) and (streets := find(index, run.name)):
                return line.address(streets, True, run)
    for run in [*numbered, *runs][:4]:
        if not run.is_town and (streets := _equal(index, run.name) or _similar(index, run.name)):
            return line.address(streets, False, run)
    return None


def _equal(index: Index, typed: Name) -> set[int]:
    return {street for key in (typed.key, typed.spelt) for _, street in index.names.get(key, ())}


def _shortened(index: Index, typed: Name) -> set[int]:
    alike, stem = index.anchored.get(typed.anchor, []), typed.stem
    alike = [(n, street) for n, street in alike if stem.startswith(n.stem[: len(stem)])]
    found = [(name, street) for name, street in alike if words.is_short_for(typed, name)]
    return {street for name, street in found if name.kind} or {street for _, street in found}


def _mistyped(index: Index, typed: Name) -> set[int]:
    near = (key for own in (typed.key, typed.spelt) for key in words.near(own, index.names))
    known = ((key, *pair) for key in near for pair in index.names[key])
    return {street for key, name, street in known if words.is_slip(typed, name, key)}


def _similar(index: Index, typed: Name) -> set[int]:
    """Streets to suggest: a few letters away, or with a word more or less."""
    keys = words.near(typed.key, index.names) + words.near(typed.spelt, index.names)
    alike = index.anchored.get(typed.anchor, [])
    spellings = {name.spelt for name, _ in alike if name.spelt[-2:] == typed.spelt[-2:]}
    close = get_close_matches(typed.spelt, spellings, cutoff=0.85)
    found = {street for name, street in alike if name.spelt in close or name.stem == typed.stem}
    return found | {street for key in keys for _, street in index.names[key]}


class _Line:
    """An address's tokens, with a comma at each end."""

    def __init__(self, index: Index, text: str) -> None:
        self.index, self.typed = index, [",", *tokens(text)[:_MOST_TOKENS], ","]
        self.words = [bare(token) for token in self.typed]
        self.towns = list(self._towns())
        of_towns = {at for start, stop, _ in self.towns for at in range(start, stop)}
        # The words that can only be of the street's name, or of something unknown.
        self.free = [word.isalpha() and at not in of_towns for at, word in enumerate(self.words)]
        for at, word in enumerate(self.words[1:-1], 1):
            before, after = self.words[at - 1], self.words[at + 1]
            sign = word in words.NUMBER_SIGNS and after.isdigit()
            added = before.isdigit() and (len(word) == 1 or word in words.ADDITIONS)
            flat = word in words.OF_FLATS and (word in words.UNITS or not self.free[at - 1])
            of_flat = len(word) == 1 and before in words.OF_FLATS
            self.free[at] &= not (sign or added or flat or of_flat)

    def _towns(self) -> Iterator[tuple[int, int, str]]:
        """The runs of words that name a town, each as long as can be."""
        start = 1
        while start < len(self.words):
            stop, found = start, None
            while self.words[stop].isalpha() and stop < start + _MOST_OF_TOWN:
                stop += 1
                if (key := town_key(self.typed[start:stop])) in self.index.towns:
                    found = start, stop, key
            if not (found or self.words[stop].isdigit()) and stop > start and len(key) > 5:
                near = words.near(key, self.index.towns)
                found = (start, stop, near[0]) if len(near) == 1 else None
            if found:
                yield found
            start = found[1] if found else start + 1

    def runs(self) -> Iterator[_Run]:
        for start in range(1, len(self.words) - 1):
            if self._follows_a_name(start) or self.words[start - 1] in words.OF_FLATS:
                continue
            for stop in range(
                start + 1, min(start + _MOST_WORDS, self.words.index(",", start) + 1)
            ):
                if self.free[stop] or not any(map(str.isalpha, self.words[start:stop])):
                    continue
                numbers = self._likeliest([self._before(start), self._after(stop)], start, stop)
                is_town = town_key(self.typed[start:stop]) in self.index.towns
                if numbers or any(self.free[start:stop]) or not any(self.free):
                    name = name_of(tuple(self.typed[start:stop]))
                    yield _Run(name, range(start, stop), numbers, is_town)

    def _follows_a_name(self, at: int) -> bool:
        """Whether an unknown word stands before this one, with at most a number between."""
        while (
            at > 1
            and not self.free[at - 1]
            and (self.words[at - 1].isdigit() or self._letter(at - 1))
        ):
            at -= 1
        return self.free[at - 1]

    def _before(self, start: int) -> Number | None:
        at = start - 1 - (start > 1 and self.words[start - 1] == ",")
        letter = self._letter(at)
        at -= bool(letter)
        return None if self._follows_a_name(at) else self._number(at, letter, at - 1, True)

    def _after(self, stop: int) -> Number | None:
        at = stop + (self.words[stop] == ",")
        at += self._word(at) in words.NUMBER_SIGNS
        alone = self._word(at + 1) == self._word(at + 3) == ","  # as from a column of its own
        letter = self._letter(at + 1 + alone)
        return self._number(at, letter, at + 1 + bool(letter), False)

    def _word(self, at: int) -> str:
        return self.words[at] if at < len(self.words) else ","

    def _letter(self, at: int) -> str:
        word = self._word(at)
        return word if (len(word) == 1 and word.isalpha()) or word in words.ADDITIONS else ""

    def _number(self, at: int, letter: str, beside: int, leads: bool) -> Number | None:
        if not self._word(at).isdigit() or self.typed[at].endswith("^"):
            return None
        other = int(self._word(beside)) if self._word(beside).isdigit() else -1
        return Number(int(self.words[at]), letter, other, leads, at)

    def _likeliest(self, numbers: list[Number | None], start: int, stop: int) -> list[Number]:
        """Of the numbers on either side of the street, those that are least like anything else."""
        doubts = {}
        for number in filter(None, numbers):
            at, word = number.place, self.words[number.place]
            apart = "," in (self.words[at:start] if number.leads else self.words[stop:at])
            floor = not number.leads and not words.FLOORS.isdisjoint(self.words[at + 1 : at + 3])
            coded = len(word) > 4 or word in self.index.postcodes
            doubt = apart + 2 * (floor or coded) + (self.words[at - 1] == "#")
            if doubt < 3 and (at == stop or self.words[at - 1] not in words.UNITS):
                doubts[number] = doubt
        return [number for number in doubts if doubts[number] == min(doubts.values())]

    def address(self, streets: set[int], named: bool, run: _Run) -> Address:
        """With the street in this run of words, what the others say."""
        taken = {*run.places, *(number.place for number in run.numbers)}
        left = [at for at in range(len(self.words)) if at not in taken]
        towns = [key for first, _, key in self.towns if first not in taken]
        codes = [word for at in left if (word := self._postcode(at))]
        unknown = any(self.free[at] and len(self.words[at]) > 2 for at in left)
        known = [code for code in codes if code in self.index.postcodes]
        postcode = [*known, *codes, ""][0]
        return Address(streets, named, run.numbers, towns, postcode, unknown)

    def _postcode(self, at: int) -> str:
        word = self.words[at]
        if word.isdigit() and len(word) > 2 and self.words[at - 1] == ",":
            word = word.zfill(5) if word.zfill(5) in self.index.postcodes else word  # lost zeros
        is_code = word.startswith("@") or (word.isdigit() and len(word) > 3)
        return word if is_code and self.words[at - 1] not in {*words.UNITS, "#"} else ""
