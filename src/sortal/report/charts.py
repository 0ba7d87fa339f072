"""Charts as SVG. Their text stays text, so the browser sets it in whatever script it is."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sortal.data.texts import Texts
from sortal.errors import excerpt
from sortal.models.base import Step
from sortal.report.gather import LENGTH_EDGES
from sortal.results.metrics import LabelQuality
from sortal.trained.predictor import Predictor

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#8a939c"
MOST_BARS, MOST_POINTS, MOST_MAPPED = 16, 150, 400
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "sortal",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
}


def _chart(width: float = 4.4, height: float = 2.7) -> Callable[..., Callable[..., Markup]]:
    """Turns a function that draws on axes into one that gives the picture."""

    def decorate(draw: Callable[..., None]) -> Callable[..., Markup]:
        @wraps(draw)
        def picture(*data: Any) -> Markup:
            with matplotlib.rc_context(_STYLE), warnings.catch_warnings(), io.StringIO() as out:
                warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
                figure = Figure((width, height), layout="constrained")
                draw(figure.subplots(), *data)
                blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
                figure.savefig(out, format="svg", transparent=True, metadata=blank)
                return Markup(out.getvalue()[out.getvalue().index("<svg") :])

        return picture

    return decorate


def _percent(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_formatter(PercentFormatter(1))


@_chart()
def class_counts(axes: Any, classes: list[LabelQuality]) -> None:
    ordered = sorted(classes, key=lambda each: -each.support)
    rows = [each.support for each in ordered]
    if len(rows) <= MOST_BARS:
        names = [excerpt(each.label, 20) for each in ordered]
        axes.barh(range(len(rows)), rows, color=BLUE, tick_label=names)
        axes.set(xlabel="rows", ylim=(len(rows) - 0.4, -0.6))
    else:
        axes.stairs(rows, fill=True, color=BLUE)
        axes.set(xlabel="classes, largest first", ylabel="rows")


@_chart()
def lengths(axes: Any, counts: np.ndarray) -> None:
    used = np.flatnonzero(counts)
    edges = np.r_[LENGTH_EDGES, 2 * LENGTH_EDGES[-1]][used[0] : used[-1] + 2]
    axes.stairs(counts[used[0] : used[-1] + 1], edges, fill=True, color=BLUE)
    axes.set(xscale="log", xlabel="characters", ylabel="rows")
    axes.minorticks_off()
    ticks = edges[np.bitwise_count(edges) == 1][:: len(edges) // 16 + 1]
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])


@_chart()
def curve(axes: Any, history: list[Step], measure: str) -> None:
    points = np.array([(step.epoch, getattr(step, measure)) for step in history])
    runs = np.array_split(points, min(len(points), MOST_POINTS))
    marker = "." if len(runs) < 30 else None
    axes.plot(
        *np.array([run.mean(0) for run in runs]).T, color=BLUE, marker=marker, label="training"
    )
    checks = [(step.epoch, getattr(step, f"valid_{measure}")) for step in history]
    if checks := [check for check in checks if check[1] is not None]:
        axes.plot(*np.array(checks).T, color=ORANGE, marker=".", label="validation")
    axes.set(xlabel="epoch", ylabel=measure)
    axes.legend()
    _percent(*[axes.yaxis] * (measure == "accuracy"))


@_chart()
def reliability(axes: Any, bins: np.ndarray) -> None:
    rows, right, confidence = bins[:, bins[0] > 0]
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    axes.scatter(confidence / rows, right / rows, 8 + 140 * np.sqrt(rows / rows.sum()), BLUE)
    axes.set(xlabel="confidence (larger dots hold more rows)", ylabel="right")
    _percent(axes.xaxis, axes.yaxis)


@_chart()
def risk(axes: Any, counts: np.ndarray, chosen: tuple[float, float] | None) -> None:
    rows, wrong = counts[:, counts[0] > 0][:, ::-1].cumsum(axis=1)
    axes.plot(rows / rows[-1], wrong / rows, color=BLUE, marker="." if len(rows) < 30 else None)
    if chosen:
        axes.plot(*chosen, "o", color=ORANGE, label="where this model abstains")
        axes.legend()
    axes.set(xlabel="answered, most confident first", ylabel="wrong", xlim=(0, 1.02), ylim=0)
    _percent(axes.xaxis, axes.yaxis)


@_chart(9.2, 5.2)
def word_map(axes: Any, predictor: Predictor) -> None:
    """Common words with long vectors, on their two principal axes, coloured by their label."""
    known = predictor.model.word_vectors
    rows = np.argsort(-np.linalg.norm(known.vectors[:5_000], axis=1))[:MOST_MAPPED]
    words, vectors = [known.words[row] for row in rows], known.vectors[rows]
    left, sizes, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    points = np.pad(left * sizes, ((0, 0), (0, 2)))[:, :2]
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(1e-9)
    labels = predictor.predict(Texts.of(words), 1).probabilities.argmax(axis=1)
    colours = matplotlib.colormaps["tab10"](labels % 10)
    axes.scatter(*points.T, 5, colours, alpha=0.4)
    written = np.empty((0, 2))
    for word, point, colour in zip(words, points, colours, strict=True):
        if not (np.abs(written - point) < (0.085, 0.035)).all(axis=1).any():
            axes.text(*point, excerpt(word, 14), color=colour, ha="center", va="bottom")
            written = np.r_[written, [point]]
    if len(predictor.labels) <= 10:
        marks = [axes.scatter([], [], 20, f"C{n}") for n in range(len(predictor.labels))]
        names = [excerpt(label, 20) for label in predictor.labels]
        axes.legend(marks, names, loc="upper left", bbox_to_anchor=(1.02, 1))
    axes.set_axis_off()
