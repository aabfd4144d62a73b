"""Bytes in any usual encoding as UTF-8."""

import codecs
import re

from roundsman.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SIGNATURES = {
    b"%PDF": "a PDF document",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"GIF8": "a picture",
    b"\x1f\x8b": "a compressed archive",
    b"7z\xbc\xaf": "a compressed archive",
    b"PAR1\x15": "a Parquet file",
    b"SQLite format": "a database",
    b"{\\rtf": "a word processor's document",
}
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x19]")
_WESTERN_LETTERS = "àáâãäåæçèéêëìíîïñòóôõöøùúûüßœ"
_WESTERN = ("cp1252", "mac_roman", "cp850")
_OTHERS = ["cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gb18030", "cp949"]
SAVE_AS = "Save the stops as CSV, XLSX or GeoJSON."


def as_utf8(data: bytes) -> tuple[bytes, tuple[str, ...]]:
    """The text in UTF-8 without a byte-order mark, and a notice if its encoding was a guess."""
    for signature, kind in _SIGNATURES.items():
        if data.startswith(signature):
            raise InputError(f"The file is {kind}, not a table. {SAVE_AS}")
    if encoding := _wide_encoding(data):
        try:
            data = data.decode(encoding).encode()
        except UnicodeError as error:
            raise InputError(
                f"The file is binary, or is Unicode text that is damaged or cut short. {SAVE_AS}"
            ) from error
    data = data.replace(codecs.BOM_UTF8, b"").rstrip(b"\x1a")  # DOS ends a file with Ctrl-Z
    if b"\0" in data:  # fixed-width exports pad their cells with it
        data = re.sub(rb'(?<!\0)\0{1,255}(?=[,;|"\t\r\n])', b"", data)
    head = data[:65536]
    if b"\0" in data or len(_CONTROLS.findall(head)) > 2 + len(head) // 100:
        raise InputError(f"The file is binary or damaged, not a table of text. {SAVE_AS}")
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        return _from_legacy(data, error)
    return data, ()


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    even, odd = data[:2000:2], data[1:2000:2]
    for zeros, others, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > 0.6 * len(zeros) and others.count(0) < 0.1 * len(others):
            return encoding
    return None


def _from_legacy(data: bytes, error: UnicodeDecodeError) -> tuple[bytes, tuple[str, ...]]:
    sample = b" ".join(re.findall(rb"[^\s,;]{0,12}[\x80-\xff][^\s,;]{0,40}", _around(data, error)))
    as_unicode = sample.decode(errors="replace")
    damaged = as_unicode.count("\ufffd")
    if error.reason == "unexpected end of data" and not data[: error.start].isascii():
        raise InputError("The file is cut short in the middle of a letter. Save or copy it again.")
    if sum(letter > "\x7f" for letter in as_unicode) > 2 * damaged:
        # Two files joined: UTF-8 where it is valid, and a Windows code page where it is not.
        text = re.sub(
            "[\udc80-\udcff]",
            lambda stray: bytes([ord(stray[0]) - 0xDC00]).decode("cp1252", "replace"),
            data.decode(errors="surrogateescape"),
        )
        encoding = "a mix of UTF-8 and cp1252"
    else:
        encoding = _legacy_encoding(sample)
        text = data.decode(encoding, "replace")
    notice = f"The text was read as {encoding}. If accents look wrong, save the file as UTF-8."
    return text.encode(), (notice,)


def _around(data: bytes, error: UnicodeDecodeError) -> bytes:
    return data[max(0, error.start - 50_000) : error.start + 50_000]


def _legacy_encoding(sample: bytes) -> str:
    """Statistical detection is poor on a few names, so a plausible Western reading comes first."""
    shares = {name: _western_share(sample.decode(name, "replace")) for name in _WESTERN}
    best = max(shares, key=lambda name: shares[name])
    if shares["cp1252"] >= 0.8:
        return "cp1252"
    if shares[best] >= 0.9:
        return best
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=["cp1252", *_OTHERS]).best()
    return match.encoding if match else "cp1252"


def _western_share(text: str) -> float:
    """The share of the non-ASCII characters that stand where Western European text has them."""
    expected = total = 0
    for run in re.finditer(r"[^\x00-\x7f]+", text):
        total += len(run[0])
        before = text[run.start() - 1 : run.start()]
        for letter in run[0] if len(run[0]) <= 2 else "":
            accented = letter.lower() in _WESTERN_LETTERS
            in_word = before.isalpha()
            expected += accented and not (letter.isupper() and before.islower())
            expected += letter in "°ºª€£´’–\u00a0" or (letter in "“”²³" and not in_word)
    return expected / max(total, 1)
