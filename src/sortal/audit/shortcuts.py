"""Things that give the label away without being what a text is about."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from sortal.audit.finding import Finding, Problem
from sortal.audit.labels import out_of_fold
from sortal.data.examples import Examples, Task
from sortal.data.texts import Texts
from sortal.errors import excerpt
from sortal.models.base import Watcher
from sortal.results.metrics import interval
from sortal.settings import Settings

MOST_ROWS = 50_000  # A shortcut that matters shows in this many.
LEAST_ROWS, LEAST_COVER, LEAST_PURITY = 10, 0.1, 0.95
MOST_PER_LABEL = 3
LEAST_LEAD = 0.1  # Over guessing, for a header or a candidate's position to count.
_ADDRESS = r"(?:https?://|www\.)[\w.-]+(?:/[A-Za-z_-]+/)?|@[\w-]+\.[\w.-]+"
_TAG = r"[\[【][^\[\]【】\n]{2,30}[\]】]"
# A line of metadata: an address, a date, or a field such as "From: someone".
_METADATA = r"^(?:(?:https?://|www\.)\S+|[\d\s:/.+TZ-]{6,}|[A-Z][\w-]{1,20}: .{1,120})$"


def shortcuts(examples: Examples, settings: Settings) -> Iterator[Finding]:
    if examples.task is Task.QUESTION:
        yield from _of_questions(examples)
        return
    rows = np.unique(np.linspace(0, len(examples) - 1, MOST_ROWS).astype(int))
    sample = examples if len(rows) == len(examples) else examples.take(rows)
    texts = pl.Series("text", list(sample.inputs), pl.String)
    for found in (*_header(sample, texts, settings), *_boilerplate(sample, texts)):
        yield replace(found, example=int(rows[found.example]))


def _header(examples: Examples, texts: pl.Series, settings: Settings) -> Iterator[Finding]:
    """Opening lines that are metadata in nearly every text, if they alone predict the label."""
    lines, depth = texts.str.split("\n"), 0

    def line(number: int) -> pl.Series:
        return lines.list.get(number, null_on_oob=True).fill_null("").str.strip_chars()

    while depth < 20 and line(depth).str.contains(_METADATA).sum() >= 0.9 * len(texts):
        depth += 1
    if not depth or (lines.list.len() > depth).sum() < len(texts) / 2:
        return
    headers = Texts.of_column(lines.list.head(depth).list.join("\n"))
    plain = Settings(seed=settings.seed, threads=settings.threads)
    judged = out_of_fold(replace(examples, inputs=headers), plain, Watcher())
    runs = [examples.targets.take(rows).equals(decision.chosen) for rows, decision in judged]
    right, guess = np.concatenate([[], *runs]), examples.label_counts().max() / len(examples)
    if len(right) and interval(right.sum(), len(right))[0] > guess + LEAST_LEAD / 2:
        shown = " and ".join(f'"{excerpt(line(n)[0], 60)}"' for n in range(min(depth, 2)))
        detail = (
            f"Texts open with a header of URLs, dates or fields, such as {shown}. It alone gives "
            f"the label of {right.mean():.0%} of rows, where guessing gives {guess:.0%}. With one "
            f"text per file, --skip-lines {depth} drops it."
        )
        yield Finding.of(0, Problem.SHORTCUT, detail)


def _boilerplate(examples: Examples, texts: pl.Series) -> Iterator[Finding]:
    """Lines, addresses and tags that many of one label's texts have, and hardly any others."""
    lines = texts.str.split("\n")
    marks = {
        "line": lines.zip_with(lines.list.len() > 1, lines.clear(len(lines))),
        "URL or address": texts.str.extract_all(_ADDRESS),
        "tag": texts.str.extract_all(_TAG),
    }
    frames = [
        pl.DataFrame({"mark": own}).with_row_index().explode("mark").with_columns(kind=pl.lit(kind))
        for kind, own in marks.items()
    ]
    found = (
        pl.concat(frames)
        .with_columns(pl.col("mark").str.strip_chars())
        .filter(pl.col("mark").str.len_chars() >= 4)
        .with_columns(shape=pl.col("mark").str.replace_all(r"\d+", "0"))
        .unique(["shape", "index"], keep="first", maintain_order=True)
        .with_columns(total=pl.len().over("shape"))
        .filter(pl.col("total") >= LEAST_ROWS)
    )
    labelled = pl.DataFrame({"index": examples.targets.rows, "label": examples.targets.ids})
    pure = (
        found.join(labelled.cast({"index": pl.UInt32}), "index", maintain_order="left")
        .group_by("shape", "label", maintain_order=True)
        .agg(pl.col("index", "mark", "kind", "total").first(), rows=pl.len())
        .filter(pl.col("rows") >= LEAST_PURITY * pl.col("total"))
        .sort("rows", descending=True, maintain_order=True)
        .filter(pl.int_range(pl.len()).over("label") < MOST_PER_LABEL)
    )
    sizes = examples.label_counts()
    for each in pure.iter_rows(named=True):
        size, others = sizes[each["label"]], each["total"] - each["rows"]
        # In a label that has nearly all rows, any line would seem to be its own.
        telling = each["rows"] / size > 5 * (others + 1) / max(len(examples) - size, 1)
        if each["rows"] >= LEAST_COVER * size and telling:
            detail = (
                f'The {each["kind"]} "{excerpt(each["mark"], 60)}" is in {each["rows"] / size:.0%} '
                f'of "{examples.labels[each["label"]]}" rows, and in {others:,} others.'
            )
            yield Finding.of(each["index"], Problem.SHORTCUT, detail)


def _of_questions(examples: Examples) -> Iterator[Finding]:
    questions, sizes = examples.inputs, examples.targets.sizes
    ranked = (sizes > 0) & (sizes < questions.counts)
    lengths = questions.spread(questions.candidates.sizes)
    right, rows = examples.targets.dense(lengths.shape[1])[ranked], int(ranked.sum())
    picks = {"first": 0, "last": questions.counts[ranked] - 1, "longest": lengths[ranked].argmax(1)}
    for name, pick in picks.items() if rows >= LEAST_ROWS else ():
        hits, chance = right[np.arange(rows), pick].sum(), (sizes / questions.counts)[ranked].mean()
        if interval(hits, rows)[0] > chance + LEAST_LEAD:
            detail = (
                f"The {name} candidate is right for {hits / rows:.0%} of questions, where chance "
                f"gives {chance:.0%}."
            )
            yield Finding.of(int(ranked.argmax()), Problem.SHORTCUT, detail)
