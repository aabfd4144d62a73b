"""Bytes to text, for every text file that Roundsman opens: stops, plans, matrices and rules."""

import re

import chardet

from roundsman.errors import InputError

_RARE = ("koi8-r", "koi8-u", "cp1258")  # no spreadsheet saves stops so, and they win by chance
_PLAIN_WORD = b"the "  # with too few plain letters around it, a lone "café" passes for Greek


def decode(data: bytes, encoding: str | None = None, name: str = "The file") -> tuple[str, str]:
    """The text without byte-order marks, and the encoding that it was read in."""
    if encoding is None:
        found = chardet.detect(
            _words(data),
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            exclude_encodings=_RARE,
            compat_names=False,
        )
        encoding = found["encoding"] or "utf-8"
        fault = "is binary, damaged or cut short, not text. Save it again as text, in UTF-8."
    else:
        fault = f"is not {encoding} text. Name another encoding, or leave it to be detected."
    try:
        return data.decode(encoding).replace("\ufeff", ""), encoding
    except UnicodeError as error:
        raise InputError(f"{name} {fault}") from error
    except (LookupError, ValueError) as error:
        raise InputError(
            f"There is no encoding {encoding!r}. Give one such as utf-8, utf-16, cp1252 or cp1250."
        ) from error


def named_or_utf8(data: bytes, encoding: str | None) -> str | None:
    """For a file beside the stops: the encoding named for them, unless it is UTF-8 like a plan."""
    return None if data.decode(errors="ignore").encode() == data else encoding


def _words(data: bytes) -> bytes:
    """The words near the first accent. chardet reads only the start, and numbers mislead it."""
    accent = None if data.isascii() else re.search(rb"[\x80-\xff]", data)
    if accent is None or b"\0" in data:  # UTF-16 and UTF-32 cannot be cut bytewise
        return data
    near = data[max(0, accent.start() - 1000) : accent.end() + 100_000]
    return _PLAIN_WORD + re.sub(rb"[\t-?]+", b" ", near)
