"""Each kernel against a plain reference."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import random_array
from sklearn.svm import LinearSVC

from sortal.data.texts import Texts
from sortal.kernels import linear, ngrams, pooled
from sortal.kernels.lanes import WIDTH, padded
from sortal.kernels.vocabulary import Vocabulary

PIECES = range(3, 6)


def reading(text, pieces=PIECES):
    return ngrams.read(Texts.of([text]).data, pieces)


def tokens(text):
    return [text.encode()[start:end].decode() for start, end in reading(text).spans]


@given(st.text("abcXYZ019 \t\n'.,-!", max_size=40))
def test_ascii_is_cut_as_a_regular_expression_would(text):
    assert tokens(text) == re.findall(r"\w+(?:'\w+)*|[^\w\s]", text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("東京タワーへGO", ["東", "京", "タ", "ワ", "ー", "へ", "GO"]),
        ("한국어 a", ["한", "국", "어", "a"]),
        ("กินข้าว", ["กิ", "น", "ข้", "า", "ว"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("ok👍🏽🎉", ["ok", "👍🏽", "🎉"]),
    ],
)
def test_any_script_is_cut_without_a_dictionary(text, expected):
    assert tokens(text) == expected


@given(st.text(st.characters(max_codepoint=0xD7A3, categories=["L", "N", "P", "Zs"]), max_size=20))
def test_unicode_normal_forms_read_alike(text):
    text = "".join(c for c in text if unicodedata.ucd_3_2_0.category(c) != "Cn")
    for form in ("NFC", "NFD", "NFKC"):
        assert (
            reading(unicodedata.normalize(form, text)).keys.tolist() == reading(text).keys.tolist()
        )


def test_pieces_are_the_letter_runs_of_a_word():
    def pieces(word):
        keys = reading(word, range(4, 5)).keys
        return set(keys[keys >> 30 == ngrams.PIECE].tolist())

    assert len(pieces("refunds")) == 6  # ^ref refu efun fund unds nds$
    assert len(pieces("refunds") & pieces("refunded")) == 4
    assert len(pieces("refunds") & pieces("funds")) == 3


@given(st.lists(st.text(max_size=30) | st.text("ab ㍿½", max_size=900), max_size=6))
def test_counts_match_a_counter(texts):
    buffer = Texts.of(texts)
    counts = ngrams.count(buffer.data, buffer.offsets, PIECES)
    for row, text in enumerate(texts):
        own = slice(*counts.starts[row : row + 2])
        expected = {key: min(n, 255) for key, n in Counter(reading(text).keys.tolist()).items()}
        assert dict(zip(counts.keys[own], counts.times[own], strict=True)) == expected


@given(st.lists(st.integers(0, 200), max_size=80), st.sampled_from([1, 2]))
def test_vocabulary_numbers_keys_in_sorted_order(buckets, least):
    vocabulary = Vocabulary(np.array(buckets, np.uint32) << 24, 8, least)
    known = sorted(bucket for bucket, times in Counter(buckets).items() if times >= least)
    assert (vocabulary.keys() >> 24).tolist() == known
    numbers = vocabulary.number(np.arange(256, dtype=np.uint32) << 24 | 77)
    assert numbers.tolist() == [known.index(n) + 1 if n in known else 0 for n in range(256)]


@pytest.fixture
def rows():
    matrix = random_array((60, 40), density=0.3, rng=0, dtype=np.float32).toarray()
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
    starts = np.r_[0, np.cumsum((matrix > 0).sum(axis=1))]
    return matrix, (starts, np.nonzero(matrix)[1].astype(np.uint32), matrix[matrix > 0])


@pytest.mark.parametrize("width", [1, 3, 8, 19])
def test_multiply_matches_numpy(rows, width):
    matrix, sparse = rows
    weights, out = padded(40, width), padded(60, width)
    weights[:] = np.random.default_rng(0).normal(size=len(weights))
    linear.multiply(*sparse, np.arange(60), weights, width, out)
    expected = matrix @ weights[:-WIDTH].reshape(40, width)
    assert out[:-WIDTH].reshape(60, width) == pytest.approx(expected, abs=1e-5)


def test_descent_reaches_liblinears_solution(rows):
    matrix, sparse = rows
    labels = np.arange(60) % 3
    signs = np.zeros((60, WIDTH), np.float32)
    signs[:, :3] = 2 * np.eye(3)[labels] - 1
    state = signs.ravel(), np.full(signs.size, 0.5, np.float32), np.zeros(signs.size, np.float32)
    weights, bias = padded(40, 3), np.zeros(WIDTH, np.float32)
    for _ in range(100):
        linear.descend(*sparse, np.arange(60), *state, weights, 3, bias, 0.5)
    peer = LinearSVC(intercept_scaling=0.5, tol=1e-8).fit(matrix, labels)
    assert weights[:-WIDTH].reshape(40, 3) == pytest.approx(peer.coef_.T, abs=0.01)
    assert bias[:3] == pytest.approx(peer.intercept_, abs=0.01)


def test_a_pooled_step_follows_the_gradient():
    rng = np.random.default_rng(0)
    vectors, layer = (rng.normal(size=(n, 16)).astype(np.float32) for n in (3, 4))
    worth, times = np.array([0, 1, 2], np.float32), np.array([5, 3, 1], np.uint8)
    shares = worth * (1 + np.log(times * 1.0)) / (worth @ (1 + np.log(times * 1.0)))
    mean = shares @ vectors
    errors = np.exp(layer @ mean) / np.exp(layer @ mean).sum() - [0, 0, 1, 0]
    expected = (
        vectors - 0.1 * np.outer(shares, errors @ layer),
        layer - 0.1 * np.outer(errors, mean),
    )
    loss, _ = pooled.descend(
        *(np.array([0, 3]), np.arange(3, dtype=np.uint32), times, np.array([0])),
        *(worth, vectors.ravel(), layer.ravel(), np.zeros(4, np.float32)),
        *(np.array([0, 1]), np.array([2]), False, np.array([0.1]), 0.0, np.uint64(0)),
    )
    assert loss == pytest.approx(-np.log(errors[2] + 1), abs=1e-5)
    assert vectors == pytest.approx(expected[0], abs=1e-5)
    assert layer == pytest.approx(expected[1], abs=1e-5)
