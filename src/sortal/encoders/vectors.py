"""Starting word vectors for `qa-lstm`: from a word2vec or GloVe file, or from nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import tokenizers

from sortal.data.options import ReadOptions
from sortal.data.source import Source
from sortal.encoders.tokenizer import FAST_FILE
from sortal.errors import SortalError

SCRATCH_SIZE = 96
COMMON_WORDS = 50_000  # Kept from the top of a file even if the training data lacks them.


def from_words(
    rows: Iterable[str], path: Path | None, seed: int
) -> tuple[dict[str, bytes], np.ndarray]:
    """A tokenizer's files, and a vector per token. Other words are read letter by letter."""
    normalizer = tokenizers.normalizers.BertNormalizer(strip_accents=False)
    splitter = tokenizers.pre_tokenizers.BertPreTokenizer()
    found: Counter[str] = Counter()
    for row in rows:
        found.update({word for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(row))})
    given: dict[str, np.ndarray] = {}
    for number, (word, vector) in enumerate(_read(path) if path else ()):
        if number < COMMON_WORDS or word.lower() in found:
            given.setdefault(word.lower(), vector)
    letters = sorted(set("".join(found)))
    shared = sorted(word for word, times in found.items() if times > 1)
    tokens = ["[PAD]", "[UNK]", *given, *shared, *letters, *(f"##{letter}" for letter in letters)]
    numbers = {token: number for number, token in enumerate(dict.fromkeys(tokens))}
    size = len(next(iter(given.values()))) if given else SCRATCH_SIZE
    vectors = np.random.default_rng(seed).normal(size=(len(numbers), size)).astype(np.float32)
    for word, vector in given.items():
        vectors[numbers[word]] = vector
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(numbers, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, splitter
    return {FAST_FILE: tokenizer.to_str().encode()}, vectors


def _read(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """word2vec's text or binary (`.bin`) form, or GloVe's, which has no first line of sizes."""
    if not path.is_file():
        raise SortalError(f"There is no file {path}.")
    source = Source.at(path, ReadOptions())
    with source.binary() as file:
        first = file.readline().split()
        counted = len(first) == 2 and all(part.isdigit() for part in first)
        size = int(first[1]) if counted else len(first) - 1
        if not counted:
            file.seek(0)
        try:
            if size < 1:
                raise ValueError("it is empty")
            binary = counted and source.suffix == ".bin"
            entries = _binary(file, int(first[0]), size) if binary else _text(file, size)
            for word, vector in entries:
                yield word.decode(errors="replace").strip(), vector.reshape(size)
        except ValueError as error:
            raise SortalError(f"{path} is not a word2vec or GloVe file: {error}") from None


def _text(file: IO[bytes], size: int) -> Iterator[tuple[bytes, np.ndarray]]:
    for line in filter(bytes.strip, file):
        word, *numbers = line.rsplit(maxsplit=size)
        yield word, np.array(numbers, np.float32)


def _binary(file: IO[bytes], count: int, size: int) -> Iterator[tuple[bytes, np.ndarray]]:
    for _ in range(count):
        word = b"".join(iter(lambda: file.read(1).strip(b" "), b""))
        yield word, np.frombuffer(file.read(4 * size), "<f4")
