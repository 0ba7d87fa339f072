"""Each label's strongest words, from the evaluated texts, since models store no spellings."""

import heapq
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import numpy as np

from sortal.data.texts import Texts
from sortal.errors import excerpt
from sortal.report.gather import Gathered
from sortal.results.explain import leads

MOST_WORDS = 8
MOST_BYTES = 1_000_000
LONGEST_RUN = 4


def strongest_words(gathered: Gathered) -> dict[str, list[str]]:
    """The words that add the most to a label's lead, in the texts that were given that label."""
    predictor = gathered.predictor
    model, labels = predictor.model.linear, predictor.labels
    if model is None:
        return {}
    evidence: defaultdict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    holders: Counter[str] = Counter()
    room = MOST_BYTES
    for case in sorted(gathered.sample):
        text, mixes = Texts.of([case.item]), leads(predictor.task, len(labels), case.chosen)
        if (room := room - len(text.data)) < 0 or not (found := model.attribute(text, mixes)):
            break
        spans, weights = found
        words = list(_words(text.data.tobytes(), spans))
        holders.update({word for word, _ in words})
        for label, own in zip(case.chosen, weights.T.tolist(), strict=True):
            for word, tokens in words:
                evidence[label][word] += sum(own[tokens])

    def best(own: dict[str, float]) -> list[str]:
        strength = {w: lead / holders[w] ** 0.5 for w, lead in own.items() if holders[w] > 1}
        ranked = heapq.nlargest(MOST_WORDS, strength, strength.__getitem__)
        return [excerpt(word, 30) for word in ranked if strength[word] > 0]

    return {str(labels[label]): best(own) for label, own in evidence.items()}


@cache
def _script(character: str) -> str:
    name = unicodedata.name(character, "") if character.isalpha() else ""
    return name.replace("-", " ").partition(" ")[0]


def _words(text: bytes, spans: np.ndarray) -> Iterator[tuple[str, slice]]:
    """Words, and their tokens. Where each letter is a token, a run of one script is a word."""
    tokens = [text[start:end].decode().lower() for start, end in spans.tolist()]
    scripts = np.array([_script(token[:1] or " ") for token in tokens], object)
    breaks = (spans[1:, 0] != spans[:-1, 1]) | (scripts[1:] != scripts[:-1])
    for start, end in pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), len(tokens)]):
        script = scripts[start] if tokens else ""
        if script in ("", "HIRAGANA"):  # Signs, numbers and grammar.
            continue
        whole = end - start <= LONGEST_RUN or script in ("KATAKANA", "HANGUL")
        size = end - start if whole else 2 if script == "CJK" else LONGEST_RUN
        for at in range(start, end - size + 1):
            yield "".join(tokens[at : at + size]), slice(at, at + size)
