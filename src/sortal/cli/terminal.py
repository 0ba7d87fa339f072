"""Keeping users' text from steering the terminal."""

import logging
import re
import sys

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str, keep: str = "") -> str:
    def visible(match: re.Match[str]) -> str:
        if match[0] in keep:
            return match[0]
        return " " if match[0].isspace() else ascii(match[0])[1:-1]

    return _CONTROL.sub(visible, text)


class Notes(logging.Handler):
    """Writes the library's notes to whatever standard error is at the time."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Note: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)
