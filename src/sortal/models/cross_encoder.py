"""`cross-encoder`: an encoder that reads a question and a candidate together."""

from dataclasses import dataclass
from typing import Self

from sortal import extras
from sortal.data.examples import Task
from sortal.data.questions import Inputs, Questions
from sortal.encoders.cache import Converted, converted
from sortal.encoders.choice import ranker_for
from sortal.encoders.fetch import fetch, public_name
from sortal.errors import SortalError
from sortal.models.base import Parts
from sortal.models.transformer import Transformer
from sortal.settings import Settings


@dataclass(frozen=True)
class CrossEncoder(Transformer):
    name = "cross-encoder"
    tasks = frozenset({Task.QUESTION})
    options = Transformer.options - {"long"}

    @classmethod
    def choose_encoder(cls, inputs: Inputs) -> tuple[str, str]:
        assert isinstance(inputs, Questions)
        return ranker_for(inputs.texts + inputs.candidates)

    @classmethod
    def untrained(cls, name: str, max_length: int | None) -> Self:
        """An encoder that was already trained to rank, as it is."""
        extras.require("transformer", "Ranking with a pretrained encoder")
        folder, settings = fetch(name), Settings(max_length=max_length)

        def convert() -> Converted:
            from sortal.neural import finetune, hardware, pretrained

            config = pretrained.config_of(folder)
            if not pretrained.ranks_already(config):
                raise SortalError(
                    f"{name} was not trained to rank.", "call fit, or name a cross-encoder"
                )
            with hardware.borrowed(settings):
                tokenizer = finetune.tokenizer_for(folder, config, settings, pairs=True)
                network = pretrained.network_of(folder, config, ["right"], None)
                pretrained.finish_with_first_token(network)
                parts = cls.of(public_name(name), network, tokenizer).to_parts()
            return parts.config, parts.files

        return cls.from_parts(Parts(*converted(folder, (cls.name, max_length), convert)))
