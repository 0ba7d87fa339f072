"""Results and progress on a terminal. Users' text is never read as markup."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from sortal.cli.terminal import printable
from sortal.data.examples import Examples, Task
from sortal.data.table import cell_text, values_of
from sortal.errors import count, excerpt, listing
from sortal.models.base import Step, Watcher
from sortal.results.evaluation import Evaluation, headline
from sortal.results.explain import Explanation
from sortal.results.metrics import Scores
from sortal.results.ranking import RankScores
from sortal.trained.cascade import Cascade
from sortal.trained.predictor import Predictor

if TYPE_CHECKING:
    from sortal.jobs.audit import Audit
    from sortal.jobs.split import Part

MOST_CLASSES = 100


def _console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    return console


def _say(text: str, stderr: bool = False) -> None:
    _console(stderr).print(printable(text, keep="\n"), soft_wrap=True)


def _table(
    header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1, stderr: bool = False
) -> None:
    """The first `left` columns hold text, and the others numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(
            Text(printable(name)), justify="left" if index < left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    _console(stderr).print(table, "", sep="")


def percent(share: float) -> str:
    return f"{100 * share:.1f}%"


@contextmanager
def progress() -> Iterator[Watcher]:
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
    )
    console = _console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Reading", total=1)

        def step(step: Step) -> None:
            line = (
                f"Epoch {step.epoch:.3g}: loss {step.loss:.4f}, accuracy {percent(step.accuracy)}"
            )
            if step.valid_loss is not None and step.valid_accuracy is not None:
                line += f"; validation loss {step.valid_loss:.4f}"
                line += f", accuracy {percent(step.valid_accuracy)}"
            console.print(f"{line}; {step.seconds:.2f} s", soft_wrap=True)

        yield Watcher(lambda doing, done: bar.update(task, description=doing, completed=done), step)


def examples(read: Examples) -> None:
    if read.task is Task.QUESTION:
        candidates, unanswered = len(read.inputs.candidates), (read.targets.sizes == 0).sum()
        line = f"Read {count(len(read), 'question')} with {count(candidates, 'candidate')}"
        _say(f"{line}; {unanswered:,} have no right answer.", stderr=True)
        return
    counts = read.label_counts()
    kind = ", several per text" if read.task is Task.SEVERAL else ""
    _say(f"Read {count(len(read), 'row')} with {count(len(counts), 'label')}{kind}.", stderr=True)
    order = np.argsort(-counts, kind="stable")
    rows = [(read.labels[n], f"{counts[n]:,}") for n in order[:MOST_CLASSES]]
    if len(rest := counts[order[MOST_CLASSES:]]):
        rows.append((f"{len(rest):,} more", f"{rest.min():,} to {rest.max():,}"))
    _table(["label", "rows"], rows, stderr=True)


def _headline(title: str, scores: dict[str, Any], task: Task) -> None:
    summary = headline(scores, task)
    rows = [
        (
            each.name,
            percent(each.value),
            " to ".join(map(percent, each.interval or ())),
            percent(each.baseline),
        )
        for each in summary.merits
    ]
    _table([f"{title}, {summary.rows}", "model", "95% interval", summary.guess], rows)


def _answering(answered: float, error: float | None, predictor: Predictor) -> None:
    if predictor.abstention:
        wrong = "" if error is None else f", and {percent(error)} of those are wrong"
        target = f"{100 * predictor.abstention.max_error:g}%"
        _say(f"Answered {percent(answered)} of rows{wrong} (the target is at most {target}).")


def _climb(model: Cascade) -> None:
    rows = [
        (
            each.name,
            "" if each.accuracy is None else percent(each.accuracy),
            f"{each.rows:,}",
            f"{each.seconds:.1f}",
            f"{each.megabytes:.1f}",
            f"{each.texts_per_second:,.0f}",
            f"{each.weight:.2f}" if each.weight else "none",
        )
        for each in model.candidates
    ]
    _table(["candidate", "accuracy", "rows", "seconds", "MB", "texts a second", "weight"], rows)
    if model.spared:
        _say(f"fast answers {percent(model.spared)} of texts alone, and the blend the rest.\n")


def trained(predictor: Predictor, folder: Path) -> None:
    if isinstance(predictor.model, Cascade):
        _climb(predictor.model)
    if predictor.validation:
        _headline("Validation", predictor.validation, predictor.task)
    if (held := predictor.abstention) and held.threshold is not None:
        _say(f"Abstains below confidence {held.threshold:.3f}, set on {held.rows:,} other rows.")
        _answering(held.answered / held.rows, held.wrong / held.answered, predictor)
    _say(f"Saved the {predictor.model.name} model to {folder}", stderr=True)


def evaluation(predictor: Predictor, result: Evaluation) -> None:
    scores = result.scores
    if result.unseen:
        _headline("Unseen in training", asdict(result.unseen), predictor.task)
    if result.seen_in_training:
        _say(
            f"The model was trained on {result.seen_in_training:,} of these {scores.rows:,} rows, "
            "which flatters the scores below.\n"
        )
    _headline("All" if result.unseen else "Scores", asdict(scores), predictor.task)
    if isinstance(scores, RankScores):
        _pairs(scores)
    else:
        _classes(scores)
    _say(f"Expected calibration error: {scores.calibration_error:.3f}")
    _answering(scores.answered, scores.answered_error, predictor)
    if result.unknown_labels:
        _say(f"Labels not seen in training count as errors: {listing(result.unknown_labels)}.")
    if result.skipped:
        _say(f"Skipped {count(result.skipped, 'row')} with no text or no label.")


def _pairs(scores: RankScores) -> None:
    pairs = scores.pairs
    _table(
        [f"Each of {pairs.rows:,} candidates", "model", "chance"],
        [
            (
                "accuracy",
                percent(pairs.accuracy),
                percent(max(pairs.share_right, 1 - pairs.share_right)),
            ),
            ("precision", percent(pairs.precision), percent(pairs.share_right)),
            ("recall", percent(pairs.recall), ""),
        ],
    )


def _classes(scores: Scores) -> None:
    qualities = [(each.label, each) for each in scores.per_class]
    averages = [("macro average", scores.macro), ("weighted average", scores.weighted)]
    _table(
        ["label", "precision", "recall", "F1", "support"],
        [
            (
                name,
                percent(each.precision),
                percent(each.recall),
                percent(each.f1),
                f"{each.support:,}",
            )
            for name, each in [*qualities, *averages]
        ],
    )
    if scores.confusions:
        confused = [(each.label, each.prediction, f"{each.rows:,}") for each in scores.confusions]
        _table(["label", "confused with", "rows"], confused, left=2)


def explanation(found: Explanation) -> None:
    """In colour on a terminal, and always with the strongest words listed."""
    if found.question is not None:
        _say(printable(found.question))
    prediction = "not sure" if found.prediction is None else cell_text(found.prediction)
    _say(printable(f"{prediction} ({found.confidence or 0:.3f})"))
    text = Text()
    for piece, weight in found.pieces():
        style = ("bold " if abs(weight) > 0.5 else "") + ("blue" if weight > 0 else "red underline")
        text.append(printable(piece), style if abs(weight) > 0.1 else "")
    _console().print(text, soft_wrap=True)
    for name, sign in {"for": 1, "against": -1}.items():
        spans = sorted(
            (s for s in found.spans if sign * s.weight > 0), key=lambda s: -abs(s.weight)
        )
        words = [f"{excerpt(found.text[s.start : s.end])} {s.weight:+.2f}" for s in spans[:5]]
        if words:
            _say(printable(f"  {name} {found.label}: {', '.join(words)}"))
    if attention := found.attention:
        columns = zip(*attention.weights, strict=True)
        rows = zip(attention.candidate_words, columns, strict=False)
        cells = [(word, *(f"{weight:.2f}" for weight in own)) for word, own in rows]
        _table(["attention", *attention.question_words], cells)
    _say("")


def audit(found: "Audit") -> None:
    counts = [(problem, f"{times:,}") for problem, times in found.counts.most_common()]
    if counts:
        _table([f"problem, in {count(found.rows, 'row')}", "found"], counts, stderr=True)
    else:
        _say(f"Found no problem in {count(found.rows, 'row')}.", stderr=True)
    for shortcut in found.shortcuts:
        _say(f"Shortcut: {shortcut}", stderr=True)


def parts(written: Sequence["Part"]) -> None:
    counts = [part.examples.label_counts() for part in written]
    labels = written[0].examples.labels
    rows = [(label, *(f"{own[n]:,}" for own in counts)) for n, label in enumerate(labels)]
    rows.append(("all rows", *(f"{len(part.examples):,}" for part in written)))
    _table(["label", *(part.path.name for part in written)], rows)


def frames(batches: Iterable[pl.DataFrame], most: int) -> None:
    def cell(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict) and "score" in value[0]:
            return ", ".join(f"{each.get('label')} {cell(each['score'])}" for each in value)
        return f"{value:.3f}" if isinstance(value, float) else excerpt(cell_text(value) or "", 80)

    shown, total = [], 0
    for frame in batches:
        if total < most:
            shown.append(frame.head(most - total))
        total += len(frame)
    table = pl.concat(shown)
    rows = zip(*(map(cell, values_of(column)) for column in table.get_columns()), strict=True)
    _table(table.columns, rows, left=table.width)
    if total > len(table):
        _say(
            f"These are the first {len(table):,} of {total:,} rows. -o FILE writes them all.", True
        )
