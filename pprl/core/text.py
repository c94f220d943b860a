"""Turn a user's bytes into text, or refuse them."""

import codecs
import re
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pprl.core.errors import InputError
from pprl.core.wording import Control, Message

WINDOWS_1252 = "cp1252"

ITS_ENCODING = Message("--encoding", "its encoding", Control.ENCODING)
"""What a message asks for, when text may have been misread."""

_CODE_PAGES = [WINDOWS_1252, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp850", "mac_roman"]
_CODE_PAGES += ["iso8859-2", "koi8-r", "cp932", "cp949", "gb18030"]
_LEAST_FIT = 0.65
"""Windows-1252 needs this share of the best confidence, since some Western names fit another code page better."""
_ACCENTED_WORDS = 5000
_PLAIN_WORDS = 10
"""A few plain words keep one rare name from deciding. Many would drown the accented ones."""
_PLAIN_WORD = re.compile(rb"[A-Za-z]+")
_ACCENTED_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][A-Za-z\x80-\xff]*+")
_UTF8_LETTER = re.compile(rb"\A\xef\xbb\xbf|[\xc3-\xc5\xd0\xd1][\x80-\xbf]|[\xe1-\xe9][\x80-\xbf]{2}")


class Decoded(NamedTuple):
    text: str
    encoding: str


def codec_name(encoding: str) -> str:
    """Python's name for the encoding that a user named."""
    try:
        "a".encode(encoding)  # refuses codecs that are not for text, such as hex
    except (LookupError, ValueError):
        setting = Message("--encoding takes", "Type", Control.ENCODING)
        raise InputError(setting + " the name of an encoding, such as cp1250, latin-1 or utf-16-le.") from None
    return codecs.lookup(encoding).name


def decode(content: bytes, name: str, encoding: str | None = None) -> Decoded:
    """Read UTF-8, UTF-16 with a byte order mark, or Windows-1252, whose place a given encoding takes.

    So one --encoding serves several files, of which only some need it.
    """
    unicode = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    with suppress(UnicodeError):
        text = content.decode(unicode)
        if not (encoding and "\0" in text):  # UTF-16 without a mark can pass for UTF-8 that is full of zero bytes
            return Decoded(text, unicode)
    with suppress(UnicodeError):
        code_page = codec_name(encoding or WINDOWS_1252)
        text = content.decode(code_page).removeprefix("\ufeff")
        if encoding or _is_western(content):
            return Decoded(text, code_page)
    raise InputError(f"{name} is not text in UTF-8, UTF-16 or {encoding or 'Windows-1252'}. " + _advice(content))


def _is_western(content: bytes) -> bool:
    """Whether chardet finds the words plausible in Windows-1252, in which almost any bytes are valid."""
    import chardet  # slow to load, and most files never need it

    if _UTF8_LETTER.search(content):
        return False
    plain = [match[0] for match in islice(_PLAIN_WORD.finditer(content), _PLAIN_WORDS)]
    accented = dict.fromkeys(match[0] for match in islice(_ACCENTED_WORD.finditer(content), _ACCENTED_WORDS))
    words = b" ".join([*plain, *accented]).lower()  # chardet knows running text, which has few capitals
    guesses = chardet.detect_all(words, ignore_threshold=True, include_encodings=_CODE_PAGES, compat_names=False)
    return any(
        words.decode(guess["encoding"] or "ascii", "replace") == words.decode(WINDOWS_1252)
        for guess in guesses
        if guess["confidence"] >= _LEAST_FIT * guesses[0]["confidence"]
    )


def _advice(content: bytes) -> str:
    """What to do about a file that is not UTF-8."""
    to_name = Message("name its encoding with --encoding", "name its encoding", Control.ENCODING)
    to_name_one = to_name + ", such as cp1250 (Central European), cp1251 (Cyrillic) or cp1252 (Western)."
    try:
        content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        return f"If it is meant as UTF-8, mend line {line}. Otherwise " + to_name_one
    return "Save it as UTF-8, or " + to_name_one
