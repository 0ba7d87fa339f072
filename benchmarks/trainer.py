"""Hugging Face's Trainer and pipeline, and SetFit, as a notebook would use them."""

import tempfile
import time
from dataclasses import dataclass

import torch
import transformers
from corpora import Rows
from measure import THREADS, timed

from sortal.neural.hardware import half_precision

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
torch.set_num_threads(THREADS)


@dataclass
class Trained:
    model: object
    tokenizer: object
    max_length: int
    seconds: float  # Of training steps alone.

    def predict(self, texts: list[str], batch_size: int = 1) -> list[str]:
        pipeline = transformers.pipeline(
            "text-classification", self.model.eval(), tokenizer=self.tokenizer, device="cpu"
        )
        found = pipeline(texts, batch_size=batch_size, truncation=True, max_length=self.max_length)
        return [each["label"] for each in found]


class _Deadline(transformers.TrainerCallback):
    def __init__(self, seconds: float) -> None:
        self.end = time.monotonic() + seconds

    def on_step_end(self, args, state, control, **_):
        control.should_training_stop |= time.monotonic() > self.end


def train(
    rows: Rows, encoder: str, max_length: int, best: bool, epochs: float = 1, seconds: float = 1e9
) -> Trained:
    """With dynamic padding. The `best` settings add batches grouped by length, and bf16."""
    labels = sorted(set(rows.labels))
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    transformers.set_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        encoder, id2label=dict(enumerate(labels)), dtype=torch.float32
    )
    examples = [
        {**tokenizer(text, truncation=True, max_length=max_length), "label": labels.index(label)}
        for text, label in zip(rows.texts, rows.labels, strict=True)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        arguments = transformers.TrainingArguments(
            scratch,
            per_device_train_batch_size=16,
            learning_rate=1e-4,
            num_train_epochs=epochs,
            warmup_steps=0.1,
            weight_decay=0.01,
            train_sampling_strategy="group_by_length" if best else "random",
            bf16=best and half_precision() is not None,
            use_cpu=True,
            save_strategy="no",
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(
            model, arguments, None, examples, None, tokenizer, callbacks=[_Deadline(seconds)]
        )
        trainer.remove_callback(transformers.PrinterCallback)
        spent = trainer.train().metrics["train_runtime"]
    return Trained(model, tokenizer, max_length, spent)


def train_for(rows: Rows, encoder: str, max_length: int, seconds: float) -> Trained:
    """With the best settings, and a schedule that a trial run, which is free, fits to the time."""
    trial = train(rows.sample(320), encoder, max_length, best=True)
    epochs = 0.95 * seconds / (trial.seconds / 320 * len(rows.texts))
    return train(rows, encoder, max_length, True, epochs, seconds)


def setfit_for(rows: Rows, encoder: str, seconds: float):
    """Contrastive steps for what time remains once the head's rows, up to 10,000, are embedded."""
    import setfit
    from datasets import Dataset

    rows = rows.sample(10_000)
    model = setfit.SetFitModel.from_pretrained(encoder, device="cpu")
    embedding = timed(lambda: model.encode(rows.texts[:320]))[0] / 320 * len(rows.texts)
    with tempfile.TemporaryDirectory() as scratch:

        def trainer(steps: int, *callbacks):
            how = {"num_iterations": 20, "save_strategy": "no", "report_to": "none"}
            arguments = setfit.TrainingArguments(
                scratch, batch_size=16, max_steps=steps, show_progress_bar=False, **how
            )
            data = Dataset.from_dict({"text": rows.texts, "label": rows.labels})
            return setfit.Trainer(model, arguments, data, callbacks=list(callbacks))

        step = timed(lambda: trainer(8).train_embeddings(rows.texts[:99], rows.labels[:99]))[0] / 8
        left = max(seconds - embedding, step)
        trainer(int(left / step), _Deadline(left)).train()
    return model
