"""Which encoder suits these texts and this machine."""

import os
import platform
import re
import shutil
import sys
from functools import cache

import numpy as np

from sortal import extras
from sortal.data.texts import Texts

# By whether the texts are English, then whether there is a GPU.
ENCODERS = {
    (True, False): "sentence-transformers/all-MiniLM-L6-v2",
    (True, True): "FacebookAI/roberta-base",
    (False, False): "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    (False, True): "FacebookAI/xlm-roberta-base",
}
RANKERS = {
    True: "cross-encoder/ms-marco-MiniLM-L6-v2",
    False: "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
}
_LANGUAGE = {True: "English texts", False: "texts that are not all English"}
# Common English words that are rare in other languages.
_ENGLISH = set(
    """the and that with this you my have from it not be are what how why can to of for your would
    which at has they will there when who been were said his its does""".split()
)


def is_english(texts: Texts) -> bool:
    """A mixture of languages is not English."""
    sample = [texts[row][:600].lower() for row in np.linspace(0, len(texts) - 1, 400).astype(int)]
    letters = re.findall(r"[^\W\d_]", "".join(sample))
    if sum(not letter.isascii() for letter in letters) > 0.005 * len(letters):
        return False
    words = [re.findall(r"[a-z]+", text) for text in sample]
    common = [sum(word in _ENGLISH for word in own) for own in words]
    foreign = sum(len(own) >= 20 and not found for own, found in zip(words, common, strict=True))
    return sum(common) >= 0.04 * sum(map(len, words)) and foreign <= 0.15 * len(sample)


@cache
def device() -> str:
    """`cuda`, `mps` or `cpu`, unless SORTAL_DEVICE says. Imports torch only if a GPU is likely."""
    if chosen := os.environ.get("SORTAL_DEVICE"):
        return chosen
    apple = sys.platform == "darwin" and platform.machine() == "arm64"
    likely = apple or shutil.which("nvidia-smi") or shutil.which("rocm-smi")
    if not (likely and extras.has("transformer")):
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"


def encoder_for(texts: Texts) -> tuple[str, str]:
    """The encoder's name, and the reason."""
    english, gpu = is_english(texts), device() != "cpu"
    return ENCODERS[english, gpu], f"{_LANGUAGE[english]} on a {'GPU' if gpu else 'CPU'}"


def small_encoder_for(texts: Texts) -> str:
    return ENCODERS[is_english(texts), False]


def ranker_for(texts: Texts) -> tuple[str, str]:
    english = is_english(texts)
    return RANKERS[english], _LANGUAGE[english]
