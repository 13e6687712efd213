"""Text that is safe to show in a terminal."""

import re

# Control codes, line separators, overrides of the writing direction, and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: object) -> str:
    """Return one line of text, with whatever a terminal would obey spelled out, as in `\\x1b`."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def safe_lines(text: str) -> str:
    """Like `safe`, for text of several lines."""
    return "\n".join(safe(line) for line in text.split("\n"))
