"""What the user can say about their files."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sortal.errors import SortalError


@dataclass(frozen=True)
class ReadOptions:
    text: Sequence[str] = ()
    label: Sequence[str] = ()
    question: str | None = None
    candidate: Sequence[str] = ()
    context: str | None = None
    label_sep: str | None = None
    label_names: Path | None = None
    blank_means_none: bool = False
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    skip_lines: int | None = None
    exclude: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    newest: str | None = None

    def __post_init__(self) -> None:
        if self.label_sep == "":
            raise SortalError("--label-sep is empty.", "--label-sep '|'")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise SortalError(
                f'There is no encoding "{self.encoding}".', "--encoding cp1252, cp932 or utf-16"
            ) from None

    @property
    def codec(self) -> str:
        name = codecs.lookup(self.encoding or "utf-8").name
        return "utf-8-sig" if name == "utf-8" else name
