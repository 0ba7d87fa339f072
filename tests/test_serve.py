import json
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from huggingface_hub import InferenceClient
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import SAVED, topics
from servers import serving

import sortal

TEXTS = [*topics(20, seed=1)[0], "", "<b>東京</b> 👍🏽", "zxqv"]
ASKED = {"question": "what about soup ?", "candidates": ["a goal", "the soup", "some rain"]}
# Scoring the text "wait" lasts until the file "go" appears.
STALL = """
import pathlib, time
from sortal.serve.service import Service
answer = Service._answer
def stalled(self, items):
    while "wait" in items and not pathlib.Path("go").exists():
        time.sleep(0.02)
    return answer(self, items)
Service._answer = stalled
"""


@pytest.fixture(scope="module")
def server(tickets_model):
    with serving(tickets_model, "--max-body", 100_000, "--max-batch", 50) as client:
        yield client


@pytest.fixture(scope="module")
def ranker():
    with serving(SAVED / "1-qa-lstm") as client:
        yield client


@pytest.mark.parametrize("name", ["fast-several", "transformer", "cascade"])
def test_concurrent_requests_get_what_predict_gives(cli, name):
    folder = SAVED / f"1-{name}"
    expected = cli("predict", folder, "--top", 2, stdin="\n".join(TEXTS)).rows
    with serving(folder) as client, ThreadPoolExecutor(8) as pool:

        def ask(texts):
            return client.post("/v1/predict", json={"texts": texts, "top": 2}).json()["predictions"]

        singly = [found for (found,) in pool.map(ask, ([text] for text in TEXTS))]
        assert ask(TEXTS) == singly
    assert [{"text": t, **found} for t, found in zip(TEXTS, singly, strict=True)] == expected


def test_hugging_faces_client(server, tickets_model):
    best, _ = InferenceClient(model=server.url, token="x").text_classification("refund", top_k=2)
    assert (best.label, best.score) == (
        "billing",
        sortal.load(tickets_model).confidence(["refund"]),
    )


def test_the_forms_of_text_embeddings_inference(server, ranker):
    def ask(inputs, client=server):
        return client.post("/predict", json={"inputs": inputs, "truncate": True}).json()

    flat = ask("my\nrefund")
    assert flat[0]["label"] == "billing" and sum(each["score"] for each in flat) == pytest.approx(1)
    assert ask(["my", "refund"]) == flat and ask([["my refund"], ["my", "refund"]]) == [flat] * 2
    assert ask(["a", "b", "c"])["error_type"] == "validation"
    rerank = {"query": ASKED["question"], "texts": ASKED["candidates"], "return_text": True}
    found = ranker.post("/rerank", json=rerank).json()
    expected = sortal.load(SAVED / "1-qa-lstm").rank(*ASKED.values())
    assert [(each["index"], each["score"]) for each in found] == expected
    assert found[0]["text"] == "the soup" and ask(["soup ?", "soup"], ranker)[0]["label"] == "right"
    assert "cannot rank" in server.post("/rerank", json=rerank).json()["error"]


def test_explanations_and_questions(cli, server, ranker, tickets_model):
    (found,) = server.post("/v1/predict", json={"texts": ["my refund"], "explain": True}).json()[
        "predictions"
    ]
    assert (
        found["spans"] == cli("explain", tickets_model, "--json", stdin="my refund").json["spans"]
    )
    pl.DataFrame([ASKED]).write_ndjson("a.jsonl")
    body = {"questions": [ASKED], "explain": True}
    (found,) = ranker.post("/v1/predict", json=body).json()["predictions"]
    assert found.pop("attention")["candidate_words"] == ["the", "soup"] and found.pop("spans")
    assert ASKED | found == cli("predict", SAVED / "1-qa-lstm", "a.jsonl").json


def test_info_metrics_and_schema(server):
    server.post("/predict", json={"inputs": "hello"}), server.get("/secret-text")
    assert server.get("/info").json()["labels"][0] == "account"
    metrics = server.get("/metrics").text
    assert 'requests_total{route="/predict",status="200"}' in metrics and "secret" not in metrics
    assert {"/", "/predict", "/rerank", "/v1/predict"} < set(
        server.get("/openapi.json").json()["paths"]
    )


def test_limits(server):
    def status(**request):
        answer = server.post("/v1/predict", **request)
        assert set(answer.json()) == {"error", "error_type"}
        return answer.status_code

    assert status(json={"texts": ["a" * 100_000]}) == 413
    assert status(content=iter([b" " * 60_000] * 2)) == 413  # With no length declared.
    assert status(json={"texts": ["a"] * 51}) == status(content=b"[" * 90_000) == 422
    assert status(content=b'{"texts": ["\xff"]}') == status(json={"text": "a"}) == 422
    assert status(json={}, headers={"Host": "rebound.example"}) == 403
    assert status(json={}, headers={"Origin": "https://other.example"}) == 403


KEYS = (
    "inputs texts questions question candidates context query top explain parameters top_k".split()
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=6,
)
WORDS = st.text(st.characters() | st.just("\ud800"), max_size=3)
LISTS = st.lists(WORDS, max_size=3)
BODIES = st.one_of(
    VALUES,
    st.fixed_dictionaries({"inputs": WORDS | LISTS | st.lists(LISTS, max_size=3)}),
    st.fixed_dictionaries({"query": WORDS, "texts": LISTS, "return_text": st.booleans()}),
    st.fixed_dictionaries({"texts": LISTS, "explain": st.booleans()}, optional={"top": VALUES}),
    st.fixed_dictionaries(
        {
            "explain": st.booleans(),
            "questions": st.lists(
                st.fixed_dictionaries(
                    {"question": WORDS, "candidates": LISTS | st.dictionaries(WORDS, WORDS)}
                ),
                max_size=2,
            ),
        }
    ),
)


@settings(max_examples=250)
@given(body=BODIES)
def test_no_input_causes_a_500(server, ranker, body):
    for client in (server, ranker):
        for path in ("/", "/predict", "/rerank", "/v1/predict"):
            answer = client.post(path, content=json.dumps(body))
            assert answer.status_code in (200, 422) and answer.json() is not None


def test_a_full_queue_a_prompt_health_check_and_a_clean_stop(tickets_model, write):
    with (
        serving(tickets_model, "--max-queue", 2, before=STALL) as client,
        ThreadPoolExecutor() as pool,
    ):
        waiting = [pool.submit(client.post, "/predict", json={"inputs": "wait"}) for _ in range(2)]
        while "sortal_queue 2.0" not in client.get("/metrics").text:
            time.sleep(0.02)
        assert client.get("/health").json() == {"status": "ok"}
        full = client.post("/predict?text=private", json={"inputs": "private"})
        assert (full.status_code, full.json()["error_type"]) == (429, "overloaded")
        client.process.terminate()
        time.sleep(0.5)
        write("go", "")
        assert [each.result().status_code for each in waiting] == [200, 200]
        assert client.process.wait() == 0 and client.process.stderr.read() == ""


def test_other_addresses_need_a_key(cli, tickets_model):
    assert "needs an API key" in cli("serve", tickets_model, "--host", "0.0.0.0", status=2).err


def test_a_busy_port(cli, server, tickets_model):
    assert (
        "Cannot listen" in cli("serve", tickets_model, "--port", server.base_url.port, status=2).err
    )


def test_the_key_and_the_page(tickets_model, page):
    with serving(tickets_model, before="import os; os.environ['SORTAL_API_KEY'] = 'k3y'") as client:
        paths = "/", "/health", "/info", "/metrics", "/openapi.json"
        assert [client.get(path).status_code for path in paths] == [200, 200, 401, 401, 401]
        assert InferenceClient(model=client.url, token="k3y").text_classification("refund")
        page.goto(client.url)
        page.get_by_label("Text").fill("👍🏽 my refund <script>alert(1)</script>")
        for key, answer in (("wrong", "needs the header"), ("k3y", "billing (")):
            page.get_by_label("API key").fill(key)
            page.get_by_role("button").click()
            page.locator("#answer", has_text=answer).wait_for()
        assert "refund" in page.locator("mark.for").all_inner_texts()
        assert "<script>" in page.locator("#words").inner_text()
        assert all(url.startswith(client.url) for url in page.requests)


def test_the_page_for_questions(ranker, page):
    page.goto(ranker.url)
    page.get_by_label("Question").fill(ASKED["question"])
    page.get_by_label("Candidates").fill("\n".join(ASKED["candidates"]))
    page.get_by_role("button").click()
    assert page.locator("#scores td").first.inner_text() == "the soup"
