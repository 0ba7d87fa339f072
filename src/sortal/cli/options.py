"""Groups of options that commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from sortal.data.options import ReadOptions
from sortal.errors import SortalError
from sortal.settings import Settings


def _option(kind: Any, metavar: str, text: str, **more: Any) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=text, show_default=False, **more)]


THREADS = _option(int, "N", "CPU threads. Default: all cores.", min=1, max=1024)
SEED = _option(int, "N", "Seed for splitting and training. Default: 0.", min=0)

READING = {
    "text": _option(list[str], "COLUMN", "Text column, by name or number from 1. Repeat to join."),
    "label": _option(list[str], "COLUMN", "Label column. Repeat for several labels per text."),
    "question": _option(str, "COLUMN", "Question column."),
    "candidate": _option(list[str], "COLUMN", "Column of candidates. Repeat for one per option."),
    "context": _option(str, "COLUMN", "Column of passages that go with the questions."),
    "label_sep": _option(str, "CHAR", "What separates several labels in one cell."),
    "label_names": _option(Path, "FILE", "Names for the labels 0 to n-1 or 1 to n, one per line."),
    "blank_means_none": Annotated[
        bool | None, Option("--blank-means-none", help="A blank label means that none apply.")
    ],
    "encoding": _option(str, "NAME", "Text encoding, such as latin-1 or cp932. Default: UTF-8."),
    "header": Annotated[
        bool | None, Option(help="Whether the first row names the columns.", show_default=False)
    ],
    "sheet": _option(str, "NAME", "Excel sheet, by name or number from 1."),
    "skip_lines": _option(int, "N", "Lines to drop from each file that is one text.", min=0),
    "exclude": _option(list[str], "GLOB", "Files or folders to leave out of a folder or archive."),
}
SPLITTING = {
    **READING,
    "group": _option(str, "COLUMN", "Keep rows with one value here on one side of the split."),
    "newest": _option(str, "COLUMN", "Hold out the latest rows, by these dates or numbers."),
}
LEARNING = {**SPLITTING, "weight": _option(str, "COLUMN", "How much each row counts.")}
TRAINING = {
    "model": _option(
        str, "NAME", "fast (default), bag, embed, transformer, cross-encoder or qa-lstm."
    ),
    "encoder": _option(str, "NAME", "Encoder to fine-tune: a Hugging Face name or a folder."),
    "vectors": _option(str, "FILE", "word2vec or GloVe vectors for qa-lstm, or 'none'."),
    "time": _option(str, "TIME", "Such as 90s or 10m. Alone, it finds the best model that fits."),
    "max_error": _option(float, "RATE", "Abstain so that at most this share of answers is wrong."),
    "class_weight": _option(list[str], "LABEL=N", "Favour a label N times, or 'balanced'."),
    "epochs": _option(int, "N", "Passes over the data."),
    "learning_rate": _option(float, "RATE", "Peak learning rate."),
    "dim": _option(int, "N", "Size of the word vectors."),
    "batch_size": _option(int, "N", "Examples per step."),
    "max_length": _option(int, "N", "Tokens that the encoder reads at once."),
    "dropout": _option(float, "RATE", "Dropout in the network."),
    "freeze": _option(int, "N", "Keep the embeddings and the lowest N layers fixed."),
    "loss": _option(str, "ce|bce", "Cross-entropy, or binary cross-entropy."),
    "long": _option(str, "HOW", "head-tail (default), or windows to read all of a long text."),
    "seed": SEED,
    "threads": THREADS,
}
AUDITING = {
    "model": _option(str, "NAME", "fast (default), bag or embed."),
    "encoder": _option(str, "NAME", "Encoder for embed, or cross-encoder for questions."),
    "seed": SEED,
    "threads": THREADS,
}


def _settings(class_weight: list[str] | None = None, **given: Any) -> Settings:
    if not class_weight or class_weight == ["balanced"]:
        return Settings(class_weight="balanced" if class_weight else None, **given)
    try:
        pairs = (each.rsplit("=", 1) for each in class_weight)
        weights = {label: float(weight) for label, weight in pairs}
    except ValueError:
        raise SortalError(
            "--class-weight takes a label and a number.", "--class-weight spam=3"
        ) from None
    return Settings(class_weight=weights, **given)


_BUILDERS: dict[str, Callable[..., Any]] = {"options": ReadOptions, "settings": _settings}


def takes(**groups: dict[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Show a command's `options` or `settings` parameter to Typer as that group of options."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            for parameter, group in groups.items():
                values = {name: given.pop(name) for name in group}
                chosen = {name: value for name, value in values.items() if value is not None}
                given[parameter] = _BUILDERS[parameter](**chosen)
            command(**given)

        own = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for group in groups.values()
            for name, kind in group.items()
        ]
        run.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
        return run

    return decorate
