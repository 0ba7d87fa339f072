"""Picking the right answer among candidates."""

from typing import Any, Self

import numpy as np

from sortal.api.estimator import Estimator, Location, extras_of, per_row
from sortal.data.answers import examples_of_questions, question_of
from sortal.data.questions import Key, Question, Questions
from sortal.data.values import items_of
from sortal.decide.deciders import Predictions
from sortal.encoders.choice import RANKERS
from sortal.results.explain import Explanation
from sortal.trained.predictor import Predictor


class Ranker(Estimator):
    """Ranks candidate answers. The options are those of `sortal train`.

    Without `fit`, it ranks with a pretrained cross-encoder as that is. A question's candidates are
    a list of texts, or a mapping from keys to texts.

    >>> Ranker().rank("Who wrote Emma?", ["Paris is in France.", "Jane Austen wrote Emma."])
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        encoder: str | None = None,
        vectors: str | None = None,
        time: str | float | None = None,
        max_error: float | None = None,
        epochs: int | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        max_length: int | None = None,
        dropout: float | None = None,
        freeze: int | None = None,
        loss: str | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.model = model
        self.encoder = encoder
        self.vectors = vectors
        self.time = time
        self.max_error = max_error
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_length = max_length
        self.dropout = dropout
        self.freeze = freeze
        self.loss = loss
        self.seed = seed
        self.threads = threads

    def fit(
        self,
        questions: Any,
        candidates: Any,
        answers: Any,
        sample_weight: Any = None,
        *,
        contexts: Any = None,
        groups: Any = None,
        valid: tuple[Any, ...] | None = None,
        checkpoint: Location | None = None,
    ) -> Self:
        """Each question's answer is a candidate's index, key or text, or a list of any number.

        `valid` holds questions, candidates, answers and optionally contexts, to validate on.
        """
        read = _questions(questions, candidates, answers, contexts)
        examples = examples_of_questions(read, **extras_of(sample_weight, groups, len(read)))
        held = None if valid is None else examples_of_questions(_questions(*valid), quiet=True)
        self.predictor_ = self._train(examples, held, checkpoint)
        return self

    @property
    def _fitted(self) -> Predictor:
        if "predictor_" in vars(self) or self.model not in (None, "cross-encoder"):
            return super()._fitted
        from sortal.trained.untrained import ranker

        return ranker(str(self.encoder or RANKERS[True]), self.max_length)

    def _predictions(self, questions: list[Question]) -> Predictions:
        return self._fitted.predict(Questions.of(questions), self._threads)

    def rank(
        self, question: str, candidates: Any, context: str | None = None
    ) -> list[tuple[Key, float]]:
        """Each candidate's index, or key, with the probability that it is right; best first."""
        (read,) = _questions([question], [candidates], None, [context])
        scores = self._predictions([read]).probabilities[0]
        return [
            (read.key(at), float(scores[at])) for at in np.argsort(-scores, kind="stable").tolist()
        ]

    def predict(self, questions: Any, candidates: Any, contexts: Any = None) -> list[Key]:
        """The index, or key, of each question's best candidate."""
        read = _questions(questions, candidates, None, contexts)
        return list(map(Question.key, read, self._predictions(read).chosen.ids.tolist()))

    def decide(self, questions: Any, candidates: Any, contexts: Any = None) -> list[Key | None]:
        """As `predict`, but None for a blank question and where the model abstains."""
        read = _questions(questions, candidates, None, contexts)
        return self._fitted.answers(self._predictions(read), read)

    def score(self, questions: Any, candidates: Any, answers: Any, contexts: Any = None) -> float:
        """Top-1 accuracy, on the questions that have both right and wrong candidates."""
        examples = examples_of_questions(
            _questions(questions, candidates, answers, contexts), quiet=True
        )
        return self._fitted.scores_on(examples, self._threads).accuracy

    def explain(self, question: str, candidates: Any, context: str | None = None) -> Explanation:
        """The words of the best candidate that count and, with `qa-lstm`, its attention."""
        candidates = [candidates] if isinstance(candidates, str) else candidates
        (read,) = _questions([question], [candidates], None, [context])
        return self._fitted.explain(read, self._threads)


def _questions(
    questions: Any, candidates: Any, answers: Any, contexts: Any = None
) -> list[Question]:
    texts = items_of(questions, "questions")
    given = {"candidate lists": candidates, "answers": answers, "contexts": contexts}
    columns = (per_row(values, what, len(texts), "questions") for what, values in given.items())
    rows = enumerate(zip(texts, *columns, strict=True))
    return [question_of(t, own, a, c, f"Question {number}") for number, (t, own, a, c) in rows]
