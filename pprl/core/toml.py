"""Parse TOML that a person edited. tomli limits nesting and the parts of a key, which Python's own parser does not."""

from typing import Any

import tomli

from pprl.core.errors import InputError

_UNSEEN_CAUSES = {
    "\u00a0": "It has a no-break space, as text copied from a page does. Type plain spaces",
    "\u2018\u2019\u201c\u201d": 'It has curly quotation marks, as a word processor writes. Type plain ones (")',
    "\r": "Its lines end in CR alone. Save it with LF or CRLF",
}
"""What an editor hardly shows, so that the parser's line and column do not explain it."""


def parse_toml(text: str, name: str) -> dict[str, Any]:
    try:
        return tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        line = error.doc.split("\n")[error.lineno - 1]
        causes = [cause for characters, cause in _UNSEEN_CAUSES.items() if set(characters) & set(line)]
        raise InputError(". ".join([f"{name} is not valid TOML: {error}", *causes])) from None
    except (RecursionError, ValueError):
        raise InputError(f"{name} is nested too deeply, or has a number with too many digits.") from None
