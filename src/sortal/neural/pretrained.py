"""Loading an encoder through transformers, safely, and making it quick to fine-tune."""

import json
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import torch
import transformers
from torch import nn

from sortal import extras
from sortal.encoders.tokenizer import Template
from sortal.errors import SortalError, excerpt, listing

MOST_WEIGHTS = 500_000_000
_DROPOUTS = [
    *("hidden_dropout_prob", "attention_probs_dropout_prob", "classifier_dropout"),
    *("dropout", "attention_dropout", "seq_classif_dropout", "mlp_dropout", "embedding_dropout"),
]


@contextmanager
def quietly(folder: Path) -> Iterator[None]:
    """Without transformers' advice and progress bars, and with its failures as clear errors."""
    logs = transformers.utils.logging
    level, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    except pickle.UnpicklingError:
        raise SortalError(f"{folder} holds more than weights, so it is not safe to load.") from None
    except SortalError:
        raise
    except (OSError, ValueError, RuntimeError, EOFError, safetensors.SafetensorError) as error:
        raise SortalError(f"{folder} could not be loaded: {excerpt(error, 300)}") from None
    finally:
        logs.set_verbosity(level)
        if bars:
            logs.enable_progress_bar()


def config_of(folder: Path) -> Any:
    with quietly(folder):
        if "model_type" not in json.loads((folder / "config.json").read_bytes()):
            return transformers.BertConfig.from_pretrained(folder)  # From before there were others.
        return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def tokenizer_of(folder: Path, config: Any, pairs: bool) -> tuple[dict[str, bytes], Template]:
    """The tokenizer's files, with every setting spelled out, and its special tokens."""
    vocabularies = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
    if not any(any(folder.glob(name)) for name in vocabularies):
        raise SortalError(f"{folder} has no tokenizer: it needs tokenizer.json or vocab.txt.")
    with quietly(folder), tempfile.TemporaryDirectory() as scratch:
        tokenizer = _load_tokenizer(folder, config)
        tokenizer.save_pretrained(scratch)
        files = _contents(Path(scratch))
    # The special tokens are whatever stands around a probe.
    probe = tokenizer.encode("a", add_special_tokens=False)
    encoded = tokenizer("a", "a" if pairs else None, return_special_tokens_mask=True)
    ids, special = encoded["input_ids"], encoded["special_tokens_mask"]
    first, end = special.index(0), len(special) - special[::-1].index(0)
    between = ids[first + len(probe) : end - len(probe)]
    typed = pairs and getattr(config, "type_vocab_size", 0) > 1 and "token_type_ids" in encoded
    return files, Template(ids[:first], between, ids[end:], tokenizer.pad_token_id or 0, typed)


def _contents(folder: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in sorted(folder.iterdir())}


def _load_tokenizer(folder: Path, config: Any) -> Any:
    path = folder / "tokenizer_config.json"
    stated = json.loads(path.read_bytes()) if path.is_file() else {}
    kind = stated.get("tokenizer_class") or getattr(config, "tokenizer_class", None)
    more: dict[str, Any] = {}
    if "do_lower_case" not in stated and (folder / "vocab.txt").is_file():
        words = (folder / "vocab.txt").read_text(encoding="utf-8").split()
        more["do_lower_case"] = not any(
            word.isascii() and word.istitle() and word.isalpha() for word in words
        )
    if kind != "BertJapaneseTokenizer" and "word_tokenizer_type" not in stated:
        return transformers.AutoTokenizer.from_pretrained(
            folder, config=config, trust_remote_code=False, **more
        )
    extras.require("ja", "A Japanese BERT")
    more["word_tokenizer_type"] = stated.get("word_tokenizer_type", "mecab")
    # A checkpoint that names no dictionary was made when IPADIC was the default.
    more["mecab_kwargs"] = {"mecab_dic": "ipadic", **(stated.get("mecab_kwargs") or {})}
    return transformers.BertJapaneseTokenizer.from_pretrained(folder, **more)


def longest_input(config: Any) -> int:
    # RoBERTa counts positions from just after its padding token.
    return config.max_position_embeddings - (2 if "roberta" in config.model_type else 0)


def network_of(folder: Path, config: Any, labels: list[str], dropout: float | None) -> Any:
    """The encoder with an output per label. A head that it has for these very labels is kept."""
    had = list(config.id2label.values())
    config.id2label = dict(enumerate(labels))
    config.label2id = {label: number for number, label in enumerate(labels)}
    for name in _DROPOUTS if dropout is not None else ():
        if hasattr(config, name):
            setattr(config, name, dropout)
    with quietly(folder):
        network, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            weights_only=True,
            trust_remote_code=False,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    fresh = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    body = network.base_model_prefix + "."
    if lost := sorted(key for key in fresh if key.startswith(body) and "pooler" not in key):
        raise SortalError(f"{folder} lacks weights that its config.json needs: {listing(lost, 3)}.")
    if network.num_parameters() > MOST_WEIGHTS:
        raise SortalError(
            f"{folder} has over {MOST_WEIGHTS:,} weights, which one ONNX file cannot hold.",
            "a base-sized encoder",
        )
    if len(labels) > 1 and had != labels:
        output_layer(network).reset_parameters()
    return network


def ranks_already(config: Any) -> bool:
    heads = [name for name in config.architectures or [] if "SequenceClassification" in name]
    return bool(heads) and config.num_labels == 1


def embedding_table(folder: Path) -> tuple[dict[str, bytes], np.ndarray]:
    """The encoder's tokenizer, and the vector that it starts each token from."""
    config = config_of(folder)
    files, _ = tokenizer_of(folder, config, pairs=False)
    table = network_of(folder, config, ["right"], None).get_input_embeddings().weight
    return files, table.detach().numpy()


class _Pooled(nn.Module):
    def __init__(self, body: Any, first_token: bool) -> None:
        super().__init__()
        self.body, self.first_token = body, first_token

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> tuple[torch.Tensor]:
        states = self.body(input_ids=input_ids, attention_mask=attention_mask)[0]
        pooled = states[:, 0] if self.first_token else (states * attention_mask[..., None]).sum(1)
        return (nn.functional.normalize(pooled, dim=-1),)


def sentence_encoder(folder: Path, config: Any) -> nn.Module:
    """Gives vectors of length 1: the tokens' mean, unless the encoder asks for the first token."""
    network = network_of(folder, config, ["right"], None)
    network.set_attn_implementation("eager")
    pooling = folder / "1_Pooling/config.json"
    stated = json.loads(pooling.read_bytes()) if pooling.is_file() else {}
    first_token = stated.get("pooling_mode_cls_token") or stated.get("pooling_mode") == "cls"
    return _Pooled(network.base_model, bool(first_token))


def output_layer(network: Any) -> nn.Linear:
    return [module for module in network.modules() if isinstance(module, nn.Linear)][-1]


def layers_of(network: Any) -> Any:
    return next(module for module in network.modules() if isinstance(module, nn.ModuleList))


def freeze(network: Any, layers: int) -> None:
    """Fix the embeddings and the lowest layers, so that no gradient need pass through them."""
    if layers > len(layers_of(network)):
        raise SortalError(f"--freeze is {layers}, but there are {len(layers_of(network))} layers.")
    for module in [network.base_model.embeddings, *layers_of(network)[:layers]]:
        module.requires_grad_(False)


def finish_with_first_token(network: Any) -> None:
    """Past the last attention, compute only the token that the head reads. Results are the same."""
    last, kind = layers_of(network)[-1], network.config.model_type
    if kind in ("bert", "roberta", "xlm-roberta", "camembert", "electra", "distilbert"):
        module = last.sa_layer_norm if kind == "distilbert" else last.attention.output
        module.register_forward_pre_hook(lambda _, states: tuple(each[:, :1] for each in states))


def files_of(network: Any) -> dict[str, bytes]:
    """As transformers saves it, in half precision, to which the network is rounded too."""
    with tempfile.TemporaryDirectory() as scratch, quietly(Path(scratch)):
        for parameter in network.parameters():
            parameter.data = parameter.data.half()
        network.save_pretrained(scratch)
        network.float()
        files = _contents(Path(scratch))
    config = json.loads(files["config.json"]) | {"dtype": "float32"}  # What it should load as.
    return files | {"config.json": json.dumps(config, indent=1, ensure_ascii=False).encode()}


class Logits(nn.Module):
    """A transformers model as a plain function of tensors."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        token_type_ids: torch.Tensor | None = None,
    ) -> tuple[torch.Tensor]:
        typed = {} if token_type_ids is None else {"token_type_ids": token_type_ids}
        return (self.network(input_ids=input_ids, attention_mask=attention_mask, **typed).logits,)
