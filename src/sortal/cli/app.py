"""The commands."""

import gc
import json
import logging
import os
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from sortal import __version__, extras, limits
from sortal.cli.options import AUDITING, LEARNING, READING, SPLITTING, TRAINING, takes
from sortal.cli.terminal import Notes, printable
from sortal.data.options import ReadOptions
from sortal.errors import SortalError
from sortal.settings import Settings
from sortal.threads import cores

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,  # Rich help would double the time that `--help` takes.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

Data = Annotated[list[Path], Argument(help="Files, folders or archives; - is standard input.")]
MaybeData = Annotated[
    list[Path] | None, Argument(help="Files or folders. Default: lines from standard input.")
]
Model = Annotated[Path, Argument(help="A model's folder.")]
Json = Annotated[bool, Option("--json", help="Write JSON.")]
Threads = Annotated[int | None, Option(metavar="N", min=1, max=1024, help="Default: all cores.")]
TableFile = Annotated[
    Path | None,
    Option("-o", "--output", metavar="FILE", help=".csv, .tsv, .jsonl, .parquet or .xlsx."),
]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="A Ray cluster to run on, or 'local'.")]
Workers = Annotated[int | None, Option(metavar="N", min=1, help="Ray workers.")]


def _cluster(address: str | None, workers: int | None) -> AbstractContextManager[Any]:
    if address is None:
        if workers:
            raise SortalError("--workers counts Ray workers.", "add --ray, or use --threads")
        return nullcontext()
    extras.require("ray", "--ray")
    from sortal.cluster.connect import connected

    return connected(address, workers)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"sortal {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Learn to sort texts from labelled examples, in any language."""


@app.command()
@takes(settings=TRAINING, options=LEARNING)
def train(
    data: Data,
    *,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="Folder to save to.")],
    valid: Annotated[
        list[Path] | None, Option(metavar="DATA", help="Validate on this, and never train on it.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint.")] = False,
    ray: Ray = None,
    workers: Workers = None,
    options: ReadOptions,
    settings: Settings,
) -> None:
    """Learn from labelled texts, and save a model."""
    began = time.monotonic()
    from sortal.cli import show
    from sortal.jobs.train import train

    with _cluster(ray, workers) as cluster, show.progress() as watcher:
        predictor = train(
            data,
            valid or [],
            output,
            options,
            settings,
            watcher,
            show.examples,
            began=began,
            resume=resume,
            runner=cluster and cluster.train,
        )
    show.trained(predictor, output)


@app.command("eval")
@takes(options=READING)
def evaluate(
    model: Model,
    data: Data,
    *,
    as_json: Json = False,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a report.")] = None,
    no_texts: Annotated[
        bool, Option("--no-texts", help="Keep texts and their words out of the report.")
    ] = False,
    threads: Threads = None,
    options: ReadOptions,
) -> None:
    """Score a model on labelled texts."""
    from sortal.cli import show
    from sortal.jobs import evaluate as job
    from sortal.trained.storage import load

    predictor, threads = load(model), threads or cores()
    if report:
        evaluation = job.report(predictor, data, options, threads, report, texts=not no_texts)
    else:
        evaluation = job.evaluate(predictor, data, options, threads)
    if as_json:
        print(json.dumps(evaluation.as_json(), indent=1, ensure_ascii=False))
    else:
        show.evaluation(predictor, evaluation)


@app.command()
@takes(options=READING)
def predict(
    model: Model,
    data: MaybeData = None,
    *,
    output: TableFile = None,
    top: Annotated[int | None, Option(metavar="K", min=1, help="Add the K best labels.")] = None,
    threads: Threads = None,
    ray: Ray = None,
    workers: Workers = None,
    options: ReadOptions,
) -> None:
    """Label new texts."""
    from sortal.cli.output import Output
    from sortal.jobs.predict import locally, predict
    from sortal.trained.storage import load

    out, predictor = Output(output, data or []), load(model)
    if ray and not (data and all(path.is_file() or path.is_dir() for path in data)):
        raise SortalError("With --ray, DATA must be files or folders that every node can read.")
    data = [path.absolute() if ray else path for path in data or []]
    with _cluster(ray, workers) as cluster:
        run = cluster.predict if cluster else partial(locally, threads=threads or cores())
        out.write(predict(predictor, data, options, run, top=top, flat=out.flat), 1_000)


@app.command()
@takes(settings=AUDITING, options=READING)
def audit(
    data: Data, *, output: TableFile = None, options: ReadOptions, settings: Settings
) -> None:
    """List likely wrong labels, copies and shortcuts."""
    from sortal.cli import show
    from sortal.cli.output import Output
    from sortal.jobs.audit import audit

    out = Output(output, data)
    with show.progress() as watcher:
        found = audit(data, options, settings, watcher, flat=out.flat)
    out.write([found.suspects], 20)
    show.audit(found)


@app.command()
@takes(options=READING)
def explain(
    model: Model,
    data: MaybeData = None,
    *,
    as_json: Json = False,
    threads: Threads = None,
    options: ReadOptions,
) -> None:
    """Show the words for and against each prediction."""
    from sortal.cli import show
    from sortal.jobs.explain import explain
    from sortal.trained.storage import load

    for explanation in explain(load(model), data or [], options, threads or cores()):
        if as_json:
            print(json.dumps(explanation, default=vars, ensure_ascii=False))
        else:
            show.explanation(explanation)


@app.command()
@takes(options=SPLITTING)
def split(
    data: Data,
    *,
    output: Annotated[Path, Option("-o", "--output", metavar="FOLDER", help="Folder to write to.")],
    ratios: Annotated[str, Option(metavar="A,B,C", help="Train, valid and test.")] = "80,10,10",
    seed: Annotated[int, Option(metavar="N", min=0)] = 0,
    options: ReadOptions,
) -> None:
    """Write stratified train, valid and test files."""
    from sortal.cli import show
    from sortal.jobs.split import split

    show.parts(split(data, output, options, ratios, seed))


@app.command()
def export(
    model: Model,
    to: Annotated[str, Option(metavar="FORMAT", help="onnx, transformers or word2vec.")],
    output: Annotated[Path, Option("-o", "--output", metavar="PATH", help="Where to write.")],
) -> None:
    """Write a model in a form that other tools read."""
    from sortal.jobs.export import export
    from sortal.trained.storage import load

    export(load(model), to, output)


@app.command()
def serve(
    model: Model,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65_535, help="0 picks one.")] = 8000,
    api_key: Annotated[
        str | None,
        Option(metavar="KEY", envvar="SORTAL_API_KEY", help="A bearer token to require."),
    ] = None,
    no_api_key: Annotated[
        bool, Option("--no-api-key", help="Answer anyone who can reach the address.")
    ] = False,
    max_body: Annotated[
        int, Option(metavar="BYTES", min=1, help="Per request.")
    ] = limits.BODY_BYTES,
    max_batch: Annotated[int, Option(metavar="N", min=1, help="Texts per request.")] = limits.BATCH,
    max_queue: Annotated[int, Option(metavar="N", min=1, help="Requests in hand.")] = limits.QUEUE,
    threads: Threads = None,
) -> None:
    """Serve a model over HTTP."""
    extras.require("serve", "Serving")
    from sortal.serve.guard import Rules
    from sortal.serve.server import serve
    from sortal.trained.storage import load

    rules = Rules(api_key or None, no_api_key, max_body, max_batch, max_queue)
    serve(load(model), host, port, rules, threads or cores())


def run(arguments: list[str] | None = None) -> None:
    """Run one command. Always ends in SystemExit: 2 for bad input, 1 for a system's failure."""
    log, notes = logging.getLogger("sortal"), Notes()
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="sortal")
    except (SortalError, OSError) as error:
        if "Broken pipe" in str(error):  # As after `| head`. Polars reports it with no errno.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        print("Error:", printable(str(error), keep="\n"), file=sys.stderr)
        bad_path = (FileNotFoundError, PermissionError, NotADirectoryError, IsADirectoryError)
        sys.exit(2 if isinstance(error, (SortalError, FileExistsError, *bad_path)) else 1)
    except MemoryError:
        print("Error: There is not enough memory for this input.", file=sys.stderr)
        sys.exit(1)
    finally:
        log.removeHandler(notes)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    gc.set_threshold(100_000)  # Start-up makes many objects and no garbage.
    try:
        run()
    finally:
        gc.freeze()  # Nor is there any worth collecting on the way out.
