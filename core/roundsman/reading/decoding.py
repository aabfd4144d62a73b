"""Bytes to text, for every text file that Roundsman opens: stops, plans, matrices and rules."""

import codecs

import chardet

from roundsman.errors import InputError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# The code pages that spreadsheets on Windows save in. Rarer ones would win by chance.
_CODE_PAGES = (*(f"cp{number}" for number in range(1250, 1258)), "cp932", "cp949", "gb18030")


def decode(data: bytes, encoding: str | None = None, name: str = "The file") -> tuple[str, str]:
    """The text without byte-order marks, and the encoding that it was read in.

    Unicode is always read as such, so one ``encoding`` can serve for all the files of a job: it
    takes the place of the guess at a code page.
    """
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_UNICODE + _CODE_PAGES, compat_names=False
    )["encoding"]
    try:
        named = encoding and codecs.lookup(encoding).name
        used = found if found in _UNICODE else named or found or "utf-8"
        return data.decode(used).replace("\ufeff", ""), used
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding} text. Name another encoding, or leave it to be detected."
            if encoding
            else f"{name} is binary, damaged or cut short, not text. Save it again, in UTF-8."
        ) from error
    except (LookupError, ValueError) as error:
        raise InputError(
            f"There is no encoding {encoding!r}. Give one such as utf-8, utf-16, cp1252 or cp1250."
        ) from error
