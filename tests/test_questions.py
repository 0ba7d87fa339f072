"""Answer selection: its data, its scores and its two models."""

import itertools
import json
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from encoders import REAL_RANKER
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st
from samples import TOPICS, drops, sentence
from sklearn.metrics import average_precision_score, label_ranking_average_precision_score

import sortal
from sortal import Ranker, SortalError
from sortal.data.dataset import read_examples
from sortal.data.examples import Targets
from sortal.data.options import ReadOptions
from sortal.data.questions import Question
from sortal.data.sources import open_tables
from sortal.decide.deciders import BestCandidate, Predictions
from sortal.encoders.vectors import from_words
from sortal.results.ranking import RankTally


def quiz(rows, seed=0, unanswerable=0.0):
    """The right candidate is the one on the question's topic."""
    rng, records = random.Random(seed), []
    for _ in range(rows):
        topic, *others = rng.sample(list(TOPICS), 3)
        topics = [topic][rng.random() < unanswerable :] + rng.choices(others, k=rng.randint(2, 3))
        rng.shuffle(topics)
        records.append(
            {
                "question": " ".join(rng.sample(TOPICS[topic], 5)) + " ?",
                "candidates": [" ".join(rng.sample(TOPICS[own], 4)) for own in topics],
                "answers": [at for at, own in enumerate(topics) if own == topic],
            }
        )
    return records


def columns(records):
    return [[record[key] for record in records] for key in ("question", "candidates", "answers")]


def lines(records):
    return "\n".join(map(json.dumps, records))


def read(path, **options):
    options = ReadOptions(**options)
    with open_tables([Path(path)], options, labelled=True) as tables:
        examples = read_examples(tables, options).examples
    pairs = zip(examples.inputs, examples.targets.lists(), strict=True)
    return [(question.text, question.candidates, answers) for question, answers in pairs]


ASKED = [("Which is hot?", ["ice", "fire", "snow"], [1]), ("Is 2 even?", ["true", "false"], [0])]
LETTERED = [(text, dict(zip("abc", own, strict=False)), "abc"[at]) for text, own, (at,) in ASKED]
LESSON = {
    "lessonName": "heat",
    "questions": {
        "diagramQuestions": {},
        "nonDiagramQuestions": {
            f"NDQ_{n}": {
                "beingAsked": {"processedText": text, "rawText": "1. " + text},
                "answerChoices": {key: {"processedText": own} for key, own in choices.items()},
                "correctAnswer": {"processedText": key},
            }
            for n, (text, choices, key) in enumerate(LETTERED)
        },
    },
}
PAIRS = [
    (text, own, int(at in right)) for text, all_, right in ASKED for at, own in enumerate(all_)
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", lines({"question": q, "candidates": c, "answers": a} for q, c, a in ASKED)),
        ("a.jsonl", lines({"question": q, "options": c, "answer": c[a[0]]} for q, c, a in ASKED)),
        (
            "a.json",
            json.dumps(
                [{"question": q, "answerChoices": c, "correctAnswer": a} for q, c, a in LETTERED]
            ),
        ),
        ("a.json", json.dumps([LESSON])),
        ("a.csv", [("question", "candidates", "answers"), *ASKED]),
        ("a.csv", [("Question", "Sentence", "Label"), *PAIRS[:2], *PAIRS[3:], PAIRS[2]]),
        ("a.csv", "Question,A,B,C,Answer\nWhich is hot?,ice,fire,snow,B\nIs 2 even?,true,false,,a"),
        (
            "a.csv",
            "question,Option 1,Option 2,Option 3,correct\n"
            "Which is hot?,ice,fire,snow,2\nIs 2 even?,true,false,,true",
        ),
    ],
)
def test_every_form_reads_the_same(write, name, content):
    assert read(write(name, content)) == ASKED


def test_other_column_names_are_given(write):
    path = write("a.csv", [("asked", "reply", "good"), *PAIRS])
    assert read(path, question="asked", candidate=["reply"], label=["good"]) == ASKED


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"candidates": []}, "has no candidates"),
        ({"answers": [9]}, 'has the answer "9", which is not among'),
        ({"answers": "lava"}, 'has the answer "lava"'),
    ],
)
def test_a_malformed_question_is_named(cli, write, change, message):
    records = quiz(3)
    records[1] |= change
    err = cli("train", write("a.jsonl", lines(records)), "-o", "model", status=2).err
    assert "a.jsonl, record 2" in err and message in err


def test_split_keeps_a_question_whole(cli, write):
    rows = [
        (r["question"], own, int(at in r["answers"]))
        for r in quiz(60)
        for at, own in enumerate(r["candidates"])
    ]
    cli("split", write("a.csv", [("question", "candidate", "label"), *rows]), "-o", "parts")
    parts = [pl.read_csv(file) for file in Path("parts").iterdir()]
    assert sum(map(len, parts)) == len(rows) and all(map(len, parts))
    assert sum(part["question"].n_unique() for part in parts) == len({row[0] for row in rows})


def scores_of(rows):
    """`rows` hold a (score, is right) per candidate."""
    matrix = np.full((len(rows), max(map(len, rows))), -np.inf)
    for line, row in zip(matrix, rows, strict=True):
        line[: len(row)] = [score for score, _ in row]
    decision = BestCandidate([1, 0, 0], False).decide(matrix)
    tally, none = RankTally(), np.zeros(len(rows), bool)
    truth = Targets.of([[at for at, (_, right) in enumerate(row) if right] for row in rows])
    tally.add(Predictions(**vars(decision), blank=none, answered=~none), truth)
    return tally.scores()


CANDIDATES = st.lists(
    st.tuples(st.integers(-9, 9), st.booleans()), min_size=1, unique_by=lambda c: c[0]
)


@given(st.lists(CANDIDATES, max_size=5))
def test_ranking_scores_match_scikit_learns(rows):
    rows = [*rows, [(1, False), (0, True)]]
    mixed = [np.array(row).T for row in rows if len({right for _, right in row}) == 2]
    scores = scores_of(rows)
    assert (scores.rows, scores.ranked) == (len(rows), len(mixed))
    assert scores.map == pytest.approx(np.mean([average_precision_score(y, s) for s, y in mixed]))
    firsts = [(s == s[y == 1].max(), s) for s, y in mixed]
    reciprocal = [label_ranking_average_precision_score([y], [s]) for y, s in firsts]
    assert scores.mrr == pytest.approx(np.mean(reciprocal))
    assert scores.accuracy == pytest.approx(np.mean([y[s.argmax()] for s, y in mixed]))
    pairs = [(score >= 0) == right for row in rows for score, right in row]
    assert scores.pairs.accuracy == pytest.approx(np.mean(pairs))


def test_chance_is_the_mean_over_every_order_and_ties_count_against():
    rights = [True, True, False, False, False]
    scores = scores_of(
        [list(zip(order, rights, strict=True)) for order in itertools.permutations(range(5))]
    )
    assert list(vars(scores.baseline).values()) == pytest.approx(
        [scores.accuracy, scores.map, scores.mrr]
    )
    assert scores_of([[(1, True), (1, False)]]).mrr == 0.5


@pytest.fixture(scope="module", params=["qa-lstm", "cross-encoder"])
def trained(request, tmp_path_factory):
    options = {"vectors": "none", "epochs": 3}
    if request.param == "cross-encoder":
        options = {"encoder": REAL_RANKER, "epochs": 1}
    folder = tmp_path_factory.mktemp("ranker")
    Ranker(request.param, **options).fit(*columns(quiz(300, unanswerable=0.3))).save(folder)
    return folder


def test_it_learns_and_doubts_when_no_candidate_is_right(cli, write, trained):
    records = quiz(80, seed=1, unanswerable=0.3)
    write("a.jsonl", lines(records))
    scores = cli("eval", trained, "a.jsonl", "--json").json
    assert scores["map"] > 0.95 > 0.7 > scores["baseline"]["map"]
    assert "MRR" in cli("eval", trained, "a.jsonl").out
    rows = cli("predict", trained, "a.jsonl").rows
    assert all(len(row["scores"]) == len(row["candidates"]) for row in rows)
    confidence = [
        np.mean([r["confidence"] for r in rows if bool(r["answers"]) is has])
        for has in (False, True)
    ]
    assert confidence[0] < 0.3 < 0.7 < confidence[1]


def test_a_score_never_depends_on_position(trained):
    ranker, candidates = (
        sortal.load(trained),
        ["soup bread", "goal", "rain and fog later", "", "goal match"],
    )
    onward, backward = (dict(ranker.rank("soup ?", own)) for own in (candidates, candidates[::-1]))
    assert onward == {4 - at: score for at, score in backward.items()}
    assert list(onward.values()) == sorted(onward.values(), reverse=True)


def test_predictions_use_keys_and_keep_the_rows_of_pairs(cli, write, trained):
    write("a.csv", "question,A,B\nsoup bread ?,goal match,soup bread salad\n")
    assert cli("predict", trained, "a.csv").column() == ["B"]
    rows = [("soup ?", "goal"), ("fog ?", "fog rain"), ("soup ?", "soup bread"), ("fog ?", "curry")]
    found = cli("predict", trained, write("b.csv", [("question", "candidate"), *rows])).rows
    assert [(row["candidate"], row["prediction"]) for row in found] == [
        ("goal", 1),
        ("fog rain", 0),
        ("soup bread", 1),
        ("curry", 0),
    ]
    assert [row["score"] for row in found[::2]] == found[0]["scores"]


def test_explain_gives_words_and_attention(cli, write, trained):
    record = {"question": "soup or Bread ?", "candidates": ["goal", "we saw soups, bread"]}
    (found,) = cli("explain", trained, write("a.jsonl", lines([record])), "--json").rows
    strongest = max(found["spans"], key=lambda span: span["weight"])
    assert found["text"][strongest["start"] : strongest["end"]] in ("bread", "soups")
    if sortal.load(trained).model == "qa-lstm":
        attention = found["attention"]
        assert attention["question_words"] == ["soup", "or", "Bread", "?"]
        assert np.sum(attention["weights"], axis=0) == pytest.approx([1] * 5)
        assert "attention" in cli("explain", trained, "a.jsonl").out


def test_explanations_are_faithful(trained):
    ranker, rng = sortal.load(trained), random.Random(0)
    explained = (
        ranker.explain(
            " ".join(rng.sample(TOPICS[topic], 5)) + " ?", f"{sentence(rng, topic)} {sentence(rng)}"
        )
        for topic in list(TOPICS) * 7
    )
    top, arbitrary = drops(explained, lambda found, text: ranker.rank(found.question, [text])[0][1])
    assert top > 0.15 and top > 2.5 * arbitrary


def test_ranking_with_no_training_and_with_a_context(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    candidates = {"x": "Paris is the capital of France.", "y": "Jane Austen wrote Emma in 1815."}
    (best, high), (_, low) = Ranker().rank("Who wrote Emma?", candidates)
    assert best == "y" and high > 0.9 > 0.1 > low
    assert Ranker().rank("Which is it?", candidates, "The capital of France.")[0][0] == "x"
    assert len(list(tmp_path.glob("sortal/*.zip"))) == 1


def test_starting_weights_are_kept_if_training_does_not_beat_them(caplog):
    rng = random.Random(0)
    questions = [sentence(rng, topic) for topic in rng.choices(list(TOPICS), k=40)]
    candidates = [[text, "The train leaves at noon."] for text in questions]
    valid = questions[30:], candidates[30:], [0] * 10
    ranker = Ranker(encoder=REAL_RANKER, epochs=2).fit(
        questions[:30], candidates[:30], [1] * 30, valid=valid
    )
    assert "did not beat the starting weights" in caplog.text and ranker.score(*valid) == 1


def test_short_options_start_from_a_sentence_encoders_sense_of_meaning(cli):
    kinds = {"fruit": "mango", "metal": "copper", "bird": "sparrow", "colour": "purple"}
    questions, options = [f"Which is a {kind}?" for kind in kinds], [list(kinds.values())] * 4
    trained = Ranker(epochs=1).fit(questions, options, range(4))
    trained.save("model")
    asked = "Which is a vehicle?", ["tulip", "lorry", "violin"]
    assert sortal.load("model").rank(*asked) == trained.rank(*asked)
    assert trained.rank(*asked)[0][0] == 1
    assert "two networks" in cli("export", "model", "--to", "onnx", "-o", "out", status=2).err


def test_abstention_with_vectors_from_an_encoder(encoder):
    ranker = Ranker("qa-lstm", encoder=encoder, max_error=0.1, epochs=2)
    ranker.fit(*columns(quiz(600, unanswerable=0.4)))
    questions, candidates, answers = columns(quiz(200, seed=1, unanswerable=0.4))
    decided = ranker.decide(questions, candidates)
    right = [own in truth for own, truth in zip(decided, answers, strict=True) if own is not None]
    assert len(right) > 80 and np.mean(right) >= 0.9


@pytest.mark.parametrize("name", ["glove.txt", "word2vec.txt", "word2vec.bin"])
def test_vector_files(name):
    vectors = KeyedVectors(3)
    vectors.add_vectors(["Soup", "crème"], [[1, 2, 3], [4, 5, 6.5]])
    vectors.save_word2vec_format(
        name, binary=name.endswith("bin"), write_header="glove" not in name
    )
    files, table = from_words(["soup secretword", "soup"], Path(name), 0)
    vocabulary = json.loads(files["tokenizer.json"])["model"]["vocab"]
    assert table[[vocabulary["soup"], vocabulary["crème"]]].tolist() == [[1, 2, 3], [4, 5, 6.5]]
    assert "secretword" not in vocabulary


def test_a_model_must_suit_the_task():
    with pytest.raises(SortalError, match="does not learn from questions"):
        Ranker("fast").fit(*columns(quiz(9)))


def test_all_of_the_above_stands_for_the_other_candidates():
    candidates = ["snow.", "All of the above.", "rain", "none of these", "all of the water"]
    expected = ["snow.", "all of the water, rain, snow", *candidates[2:]]
    assert Question("What falls?", candidates).spelled_out() == expected
    assert Question("What falls?", candidates[::-1]).spelled_out() == expected[::-1]


def test_a_higher_score_never_lowers_a_candidates_probability():
    # Here it is the questions with the highest scores that have no right answer.
    scores = np.array([[1.0, -3.0]] * 50 + [[6.0, 2.0]] * 50)
    truth = Targets.of([[0]] * 50 + [[]] * 50)
    decider = BestCandidate.fit(scores, truth, truth, np.empty(0))
    rising = np.c_[np.arange(-5.0, 9), np.zeros(14)]
    assert (np.diff(decider.decide(rising).probabilities[:, 0]) > 0).all()


def test_a_stray_mark_in_a_table_of_pairs_is_named(cli, write):
    rows = "question,sentence,label\nwho?,me,1\nwho?,a cat,0\nwhy?,so,#N/A\nwhy?,no,0\n"
    assert "record 3" in cli("train", write("a.csv", rows), "-o", "model", status=2).err
