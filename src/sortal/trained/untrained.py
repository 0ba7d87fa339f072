"""A ranker straight from a pretrained cross-encoder."""

from functools import lru_cache

import numpy as np

from sortal.data.examples import Task
from sortal.decide.deciders import BestCandidate
from sortal.models.cross_encoder import CrossEncoder
from sortal.settings import Settings
from sortal.trained.predictor import Predictor


@lru_cache(2)
def ranker(encoder: str, max_length: int | None) -> Predictor:
    model = CrossEncoder.untrained(encoder, max_length)
    settings = Settings(model.name, model.encoder, max_length=max_length)
    decider = BestCandidate([1, 0, 0], exclusive=False)
    return Predictor(Task.QUESTION, [], model, decider, settings, np.empty(0, np.uint64))
