"""Tiny encoders of each family, with random weights."""

import json
from pathlib import Path

import tokenizers
import torch
import transformers
from samples import FILLER, TOPICS

REAL = "sentence-transformers/all-MiniLM-L6-v2"
REAL_RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
WORDS = [*FILLER, *(word for words in TOPICS.values() for word in words), "?", "."]
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}


def _config(family, **more):
    sizes = {"hidden_dim": 64} if family == "distilbert" else {"intermediate_size": 64}
    ids = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "vocab_size": 100}
    return transformers.AutoConfig.for_model(
        family, max_position_embeddings=66, initializer_range=0.1, **SIZES, **sizes, **ids, **more
    )


def _network(config):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return transformers.AutoModel.from_config(config)


def tiny(folder, family="bert"):
    ids = {"cls_token_id": 2, "sep_token_id": 3} if family == "modernbert" else {}
    _network(_config(family, **ids)).save_pretrained(folder)
    vocabulary = {word: number for number, word in enumerate(SPECIAL + WORDS)}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    backend.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    names = ["input_ids", "attention_mask"] + ["token_type_ids"] * (family == "bert")
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]", model_input_names=names
    ).save_pretrained(folder)
    return str(folder)


def old_style(folder, words=WORDS, **tokenizer):
    """Only config.json, pytorch_model.bin and vocab.txt, as the first BERTs came."""
    folder, config = Path(folder), _config("bert")
    folder.mkdir()
    torch.save(_network(config).state_dict(), folder / "pytorch_model.bin")
    stated = {key: value for key, value in config.to_dict().items() if key != "model_type"}
    (folder / "config.json").write_text(json.dumps(stated))
    (folder / "vocab.txt").write_text("\n".join(SPECIAL + words), encoding="utf-8")
    if tokenizer:
        (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    return str(folder)
