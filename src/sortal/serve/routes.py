"""The routes: sortal's own, and those that Hugging Face's clients expect."""

from dataclasses import asdict
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException

from sortal import __version__, pages
from sortal.data.answers import question_of
from sortal.errors import SortalError, excerpt
from sortal.serve import schema
from sortal.serve.guard import Guard, Rules, refusal
from sortal.serve.service import Answer, Service


def application(service: Service, rules: Rules) -> Guard:
    refusals: Any = {status: {"model": schema.Refusal} for status in (401, 413, 422, 429)}
    # FastAPI's own pages load their scripts from the network.
    app = FastAPI(
        title="sortal", version=__version__, docs_url=None, redoc_url=None, responses=refusals
    )
    registry = CollectorRegistry()
    _predicting(app, service)
    _compatible(app, service)
    _about(app, service, rules, registry)

    @app.exception_handler(SortalError)
    async def bad_input(_: Request, error: SortalError) -> Response:
        return refusal(422, str(error))

    @app.exception_handler(RequestValidationError)
    async def bad_shape(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        place = excerpt(".".join(map(str, first["loc"])), 80)
        return refusal(422, f"{place}: {first['msg']}. /openapi.json gives each route's form.")

    @app.exception_handler(HTTPException)
    async def bad_request(_: Request, error: HTTPException) -> Response:
        unreadable = error.status_code == 400  # Such as JSON that is nested too deeply.
        return refusal(422 if unreadable else error.status_code, error.detail)

    return Guard(app, rules, registry)


def _predicting(app: FastAPI, service: Service) -> None:
    labels = service.predictor.labels

    def record(answer: Answer, top: int | None) -> dict[str, Any]:
        fields = {"prediction": answer.prediction, "confidence": answer.confidence}
        if service.asking:
            fields["scores"] = answer.probabilities.tolist()
        elif top:
            best = [
                {"label": labels[n], "score": score} for n, score in service.ranked(answer, top)
            ]
            fields["top"] = None if answer.confidence is None else best
        return fields

    @app.post("/v1/predict", response_model=schema.Predictions)
    async def predict(batch: schema.Batch) -> Response:
        """The fields that `sortal predict` gives, for each text or question."""
        if (batch.texts is None) == (batch.questions is None):
            raise SortalError(
                f'Give "{"questions" if service.asking else "texts"}", and only that.'
            )
        items: list[Any] = batch.texts or [
            question_of(each.question, each.candidates, None, each.context, f"Question {number}")
            for number, each in enumerate((batch.questions or [])[: service.max_batch + 1])
        ]
        more = await service.explanations(items) if batch.explain else [{}] * len(items)
        answers = zip(await service.answers(items), more, strict=True)
        return JSONResponse({"predictions": [record(one, batch.top) | own for one, own in answers]})


def _compatible(app: FastAPI, service: Service) -> None:
    names = list(map(str, service.predictor.labels)) or ["right"]

    async def classify(items: list[Any], top: int | None, raw: bool) -> list[list[dict]]:
        return [
            [{"label": names[n], "score": score} for n, score in service.ranked(answer, top, raw)]
            for answer in await service.answers(items)
        ]

    def item_of(sequence: Any) -> Any:
        if len(sequence) not in (1, 2):
            raise SortalError("A list holds one text or a pair. A batch is a list of such lists.")
        if service.asking and len(sequence) == 2:
            return question_of(sequence[0], sequence[1:], None, "", "The pair")
        return "\n".join(sequence)  # As several --text columns are joined.

    @app.post("/", response_model=list[list[schema.Scored]])
    async def text_classification(request: schema.Inference) -> Response:
        """As Hugging Face's `InferenceClient.text_classification` calls it."""
        texts = [request.inputs] if isinstance(request.inputs, str) else request.inputs
        given = request.parameters or schema.Parameters()
        return JSONResponse(await classify(texts, given.top_k, given.function_to_apply == "none"))

    @app.post("/predict", response_model=list[schema.Scored] | list[list[schema.Scored]])
    async def sequences(request: schema.Sequences) -> Response:
        """As Text Embeddings Inference's route of this name."""
        inputs: Any = [request.inputs] if isinstance(request.inputs, str) else request.inputs
        batched = bool(inputs) and isinstance(inputs[0], list)
        items = list(map(item_of, inputs[: service.max_batch + 1] if batched else [inputs]))
        if len(set(map(type, items))) > 1:
            raise SortalError("This model ranks a question's candidates, so it needs pairs.")
        found = await classify(items, None, request.raw_scores)
        return JSONResponse(found if batched else found[0])

    @app.post("/rerank", response_model=list[schema.Rank])
    async def rerank(request: schema.Rerank) -> Response:
        """As Text Embeddings Inference's route of this name."""
        (answer,) = await service.answers(
            [question_of(request.query, request.texts, None, "", "The query")]
        )
        return JSONResponse(
            [
                {"index": n, "score": score}
                | ({"text": request.texts[n]} if request.return_text else {})
                for n, score in service.ranked(answer, None, request.raw_scores)
            ]
        )


def _about(app: FastAPI, service: Service, rules: Rules, registry: CollectorRegistry) -> None:
    predictor = service.predictor
    page = pages.render("try", asking=service.asking, keyed=bool(rules.api_key))

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return HTMLResponse(page, headers={"X-Frame-Options": "DENY"})

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/info")
    async def info() -> dict[str, Any]:
        return {
            "version": __version__,
            "model": predictor.model.name,
            "task": predictor.task,
            "labels": predictor.labels,
            "abstention": predictor.abstention and asdict(predictor.abstention),
            "validation": predictor.validation,
            "limits": {"body": rules.max_body, "batch": rules.max_batch, "queue": rules.max_queue},
        }

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
