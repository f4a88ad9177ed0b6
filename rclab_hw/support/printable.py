"""Escaping user-supplied text for display."""

import re

# Control characters, line separators, bidirectional overrides, and the surrogate escapes of a file
# name that is not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_unprintable(text: object) -> str:
    r"""Return `text` on one line, with control characters escaped, as in \x1b or \r."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))
