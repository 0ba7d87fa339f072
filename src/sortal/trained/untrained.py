"""A ranker straight from a pretrained cross-encoder, converted once and then kept."""

import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from sortal import __version__
from sortal.data.examples import Task
from sortal.decide.deciders import BestCandidate
from sortal.encoders.fetch import fetch
from sortal.errors import SortalError
from sortal.models.cross_encoder import CrossEncoder
from sortal.settings import Settings
from sortal.trained import storage
from sortal.trained.predictor import Predictor


@lru_cache(2)
def ranker(encoder: str, max_length: int | None) -> Predictor:
    files = [
        (file.name, file.stat().st_size, file.stat().st_mtime) for file in fetch(encoder).iterdir()
    ]
    key = hashlib.sha256(repr((__version__, encoder, max_length, sorted(files))).encode())
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = home / "sortal" / key.hexdigest()[:16]
    with suppress(SortalError):
        return storage.load(folder)
    settings = Settings(CrossEncoder.name, max_length=max_length)
    model = CrossEncoder.untrained(encoder, settings)
    settings = replace(settings, encoder=model.encoder)
    decider = BestCandidate([1, 0, 0], exclusive=False)
    predictor = Predictor(Task.QUESTION, [], model, decider, settings, np.empty(0, np.uint64))
    with suppress(OSError, SortalError):  # With nowhere to keep it, each process converts it.
        storage.save(predictor, folder)
    return predictor
