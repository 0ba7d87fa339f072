"""The bodies of requests and answers, as the OpenAPI schema shows them."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from sortal import limits
from sortal.data.examples import Label
from sortal.models.base import Attention
from sortal.results.explain import Span

Text = Annotated[str, Field(max_length=limits.TEXT_BYTES // 4)]  # In characters of up to 4 bytes.
Texts = Annotated[list[Text], Field(fail_fast=True)]
Count = Annotated[int, Field(ge=1)]


class Asked(BaseModel):
    question: Text
    candidates: Texts | dict[Text, Text]
    context: Text = ""


class Batch(BaseModel):
    """Give `texts` to a classifier, and `questions` to a ranker."""

    model_config = ConfigDict(extra="forbid")
    texts: Texts | None = None
    questions: Annotated[list[Asked], Field(fail_fast=True)] | None = None
    top: Count | None = None
    explain: bool = False


class Parameters(BaseModel):
    top_k: Count | None = None
    function_to_apply: Literal["sigmoid", "softmax", "none"] | None = None


class Inference(BaseModel):
    inputs: Text | Texts
    parameters: Parameters | None = None


class Sequences(BaseModel):
    """One text; a list of one text or a pair; or a batch of such lists."""

    inputs: Text | Texts | Annotated[list[Texts], Field(fail_fast=True)]
    raw_scores: bool = False


class Rerank(BaseModel):
    query: Text
    texts: Texts
    raw_scores: bool = False
    return_text: bool = False


class Scored(BaseModel):
    label: Label
    score: float


class Rank(BaseModel):
    index: int
    score: float
    text: str | None = None


class Prediction(BaseModel):
    prediction: Label | list[Label] | None
    confidence: float | None
    top: list[Scored] | None = None
    scores: list[float] | None = None
    spans: list[Span] | None = None
    attention: Attention | None = None


class Predictions(BaseModel):
    predictions: list[Prediction]


class Refusal(BaseModel):
    error: str
    error_type: str
