"""Prediction on a GPU, from the saved weights."""

import numpy as np
import torch
import transformers

from sortal.encoders.choice import device
from sortal.encoders.tokenizer import Tokenizer, Tokens, unpacked
from sortal.neural import hardware, pretrained


class Batched:
    def __init__(self, network: torch.nn.Module, tokenizer: Tokenizer) -> None:
        self.network, self.tokenizer = network.to(device()).eval(), tokenizer
        self.most_tokens = 32_768

    @classmethod
    def load(cls, files: dict[str, bytes], tokenizer: Tokenizer) -> "Batched":
        with unpacked(files) as folder, pretrained.quietly(folder):
            network = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
        pretrained.finish_with_first_token(network)
        return cls(pretrained.Logits(network), tokenizer)

    def __call__(self, sequences: list[Tokens]) -> np.ndarray:
        """Logits in the order given. Longest first, so that a lack of memory shows at once."""
        order = np.argsort([-len(each.ids) for each in sequences], kind="stable")
        outputs, done = [], 0
        while done < len(order):
            size = max(self.most_tokens // len(sequences[order[done]].ids), 1)
            batch = self.tokenizer.batch([sequences[at] for at in order[done : done + size]])
            try:
                with torch.inference_mode(), hardware.mixed_precision():
                    inputs = {
                        name: torch.from_numpy(own).to(device()) for name, own in batch.items()
                    }
                    outputs.append(self.network(**inputs)[0].float().cpu().numpy())
                done += size
            except RuntimeError as error:
                if size == 1 or not hardware.out_of_memory(error):
                    raise
                self.most_tokens //= 2
        return np.concatenate(outputs)[np.argsort(order)]
