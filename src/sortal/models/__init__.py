"""Models: texts in, raw scores out. A new one is a file here and a line in MODELS."""

from importlib import import_module
from typing import TYPE_CHECKING

from sortal.errors import SortalError, listing

if TYPE_CHECKING:
    from sortal.models.base import Model

MODELS = {
    "fast": "fast.Fast",
    "bag": "bag.Bag",
    "embed": "embed.Embed",
    "transformer": "transformer.Transformer",
    "cross-encoder": "cross_encoder.CrossEncoder",
    "qa-lstm": "qa_lstm.QaLstm",
}


def model_class(name: str) -> "type[Model]":
    if name not in MODELS:
        raise SortalError(f'There is no model "{name}". The models are: {listing(MODELS)}.')
    module, _, member = MODELS[name].rpartition(".")
    return getattr(import_module(f"{__name__}.{module}"), member)
