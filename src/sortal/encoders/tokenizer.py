"""Texts to the token sequences that an encoder reads, the same in training and prediction."""

import tempfile
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from sortal import extras
from sortal.data.questions import Inputs, Question, Questions

CHARACTERS_PER_TOKEN = 16  # Generous: the middle of a longer text need not be tokenised.
FAST_FILE = "tokenizer.json"


class Tokens(NamedTuple):
    ids: list[int]
    first: int  # How many belong to the first text of a pair.
    cut: bool = False


@dataclass(frozen=True)
class Template:
    """The special tokens around one text, or two."""

    opening: list[int]
    between: list[int]
    closing: list[int]
    padding: int
    typed: bool  # Whether the second text has a token type of its own.


@contextmanager
def unpacked(files: dict[str, bytes]) -> Iterator[Path]:
    """transformers loads only from a folder."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, Path(name).name).write_bytes(content)
        yield Path(folder)


@dataclass(frozen=True)
class Tokenizer:
    files: dict[str, bytes]  # As transformers saves them.
    template: Template
    max_length: int
    windows: bool = False

    @cached_property
    def _backend(self) -> Any:
        if FAST_FILE not in self.files:  # MeCab's tokenizers exist only in Python.
            extras.require("ja", "This encoder's tokenizer")
            from transformers import BertJapaneseTokenizer

            with unpacked(self.files) as folder:
                return BertJapaneseTokenizer.from_pretrained(folder)
        import tokenizers

        backend = tokenizers.Tokenizer.from_buffer(self.files[FAST_FILE])
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True  # A user's "[SEP]" is text.
        return backend

    def ids(self, text: str) -> list[int]:
        encoded = self._backend.encode(_folded(text), add_special_tokens=False)
        return encoded.ids if FAST_FILE in self.files else encoded

    @cached_property
    def _meaningless(self) -> set[int]:
        backend, fast = self._backend, FAST_FILE in self.files
        unknown = map(backend.token_to_id, ("[UNK]", "<unk>")) if fast else [backend.unk_token_id]
        return {*unknown, *self.template.opening, *self.template.closing, *self.ids(". , ! ? -")}

    def recognises(self, sequences: list[Tokens]) -> bool:
        """False for a text that is all in a script which the encoder lacks."""
        return not all(self._meaningless.issuperset(each.ids) for each in sequences)

    def _ends(self, text: str, room: int) -> list[int]:
        """At least the first and last `room` tokens."""
        reach = room * CHARACTERS_PER_TOKEN
        return self.ids(text if len(text) <= 2 * reach else f"{text[:reach]} {text[-reach:]}")

    @property
    def room(self) -> int:
        return self.max_length - len(self.template.opening) - len(self.template.closing)

    def one(self, text: str) -> list[Tokens]:
        """A long text's head and tail, or all of it in overlapping windows."""
        room = self.room
        ids = self.ids(text) if self.windows else self._ends(text, room)
        if len(ids) <= room:
            parts = [ids]
        elif self.windows:
            count = -(-(len(ids) - room) // max(room - room // 8, 1)) + 1
            parts = [
                ids[at : at + room] for at in np.linspace(0, len(ids) - room, count, dtype=int)
            ]
        else:
            parts = [_head_and_tail(ids, room)]
        opening, closing = self.template.opening, self.template.closing
        cut = len(ids) > room and not self.windows
        return [Tokens(opening + part + closing, self.max_length, cut) for part in parts]

    def pairs(self, question: Question) -> list[Tokens]:
        """The context and question, then each candidate. The context is the first to be cut."""
        template, sequences = self.template, []
        room = self.room - len(template.between)
        asked, context = self._ends(question.text, room), self._ends(question.context, room)
        for candidate in question.spelled_out():
            offered = self._ends(candidate, room)
            cut = len(context) + len(asked) + len(offered) > room
            offered = _head_and_tail(offered, max(room // 2, room - len(asked) - len(context)))
            left = _head_and_tail(asked, room - len(offered))
            left = _head_and_tail(context, room - len(offered) - len(left)) + left
            # The first of the tokens between the two closes the first text.
            first = len(template.opening) + len(left) + len(template.between[:1])
            ids = template.opening + left + template.between + offered + template.closing
            sequences.append(Tokens(ids, first, cut))
        return sequences

    def read(self, inputs: Inputs, row: int) -> list[Tokens]:
        return self.pairs(inputs[row]) if isinstance(inputs, Questions) else self.one(inputs[row])

    def words(self, text: str, most: int) -> tuple[list[str], list[int], list[int]]:
        """A text's words as written, its first `most` tokens, and which word each is part of."""
        if FAST_FILE not in self.files:
            ids = self.ids(text)[:most]
            return self._backend.convert_ids_to_tokens(ids), ids, list(range(len(ids)))
        text = _folded(text)
        encoded = self._backend.encode(text, add_special_tokens=False)
        used, owners = np.unique(encoded.word_ids[:most], return_inverse=True)
        words = [text[slice(*encoded.word_to_chars(word))].strip() for word in used.tolist()]
        return words, encoded.ids[:most], owners.tolist()

    def batch(self, sequences: list[Tokens]) -> dict[str, np.ndarray]:
        """The encoder's inputs, padded to the longest."""
        lengths = np.array([len(each.ids) for each in sequences])
        places = np.arange(lengths.max())
        mask = places < lengths[:, None]
        ids = np.full(mask.shape, self.template.padding, np.int64)
        ids[mask] = np.concatenate([each.ids for each in sequences])
        arrays = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
        if self.template.typed:
            second = places >= np.array([each.first for each in sequences])[:, None]
            arrays["token_type_ids"] = (second & mask).astype(np.int64)
        return arrays

    def probes(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Two padded batches of different shapes: one to export with, and one to check with."""
        opening, words = self.template.opening, self.ids("the quick brown fox") * self.max_length

        def probe(*lengths: int) -> dict[str, np.ndarray]:
            return self.batch([Tokens((opening + words)[:size], size // 2) for size in lengths])

        return probe(7, 4), probe(min(self.max_length, 160), 3, 6)

    def config(self) -> dict[str, Any]:
        own = {"max_length": self.max_length, "windows": self.windows, "files": list(self.files)}
        return {"template": asdict(self.template), **own}

    @classmethod
    def restore(cls, config: dict[str, Any], files: dict[str, bytes]) -> Self:
        own = {name: files[name] for name in config["files"]}
        return cls(own, Template(**config["template"]), config["max_length"], config["windows"])


def _folded(text: str) -> str:
    """Few encoders' own tokenizers treat all equivalent spellings alike."""
    return unicodedata.normalize("NFKC", text)


def _head_and_tail(ids: list[int], room: int) -> list[int]:
    return ids if len(ids) <= room else ids[: room - room // 2] + ids[len(ids) - room // 2 :]
