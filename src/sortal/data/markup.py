"""Removing the HTML that exports leave in texts.

Only known formatting tags go, with well-formed attributes, so `a <b and c> d` and `<IBM>` stay.
"""

import html
import html.entities
import re
from functools import lru_cache

import numpy as np

_INLINE = "a|b|i|u|s|em|strong|span|font|small|big|sub|sup|mark|code|wbr"
_BLOCK = (
    "br|p|div|hr|h[1-6]|ul|ol|li|dl|dt|dd|table|thead|tbody|tr|td|th|blockquote|pre|img|center"
    "|html|head|body|title|meta|section|article|figure|figcaption"
)
_ATTRIBUTE = r"""\s++[\w:-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++)"""
# Two patterns, because `re` scans for one leading byte many times faster than for either of two.
_TAG = re.compile(rf"</?(?i:({_INLINE})|{_BLOCK})(?:{_ATTRIBUTE})*+\s*+/?>".encode())
_ENTITY = re.compile(rb"&(?:[A-Za-z][A-Za-z0-9]{1,31}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});")


def _untag(match: re.Match[bytes]) -> bytes:
    return b"" if match[1] else b" "


@lru_cache(4096)
def _decoded(entity: bytes) -> bytes:
    name = entity.decode()
    known = name[1] == "#" or name[1:] in html.entities.html5
    return html.unescape(name).encode() if known else entity


def _unescape(match: re.Match[bytes]) -> bytes:
    return _decoded(match[0])


def strip(text: bytes | memoryview) -> bytes:
    # Entities first, since feeds often hold escaped tags such as `&lt;b&gt;`.
    return _TAG.sub(_untag, _ENTITY.sub(_unescape, text))


def strip_with_origins(text: bytes) -> tuple[bytes, np.ndarray, np.ndarray]:
    """As `strip`, with where in `text` each remaining byte started and ended."""
    spans = np.arange(len(text))[:, None] + [0, 1]
    for pattern, replacement in ((_ENTITY, _unescape), (_TAG, _untag)):
        parts: list[np.ndarray] = []
        done = 0
        for match in pattern.finditer(text):
            whole = [spans[match.start(), 0], spans[match.end() - 1, 1]]
            parts += spans[done : match.start()], np.tile(whole, (len(replacement(match)), 1))
            done = match.end()
        text, spans = pattern.sub(replacement, text), np.concatenate([*parts, spans[done:]])
    return text, spans[:, 0], spans[:, 1]
