import json
import random
import re
from pathlib import Path

import polars as pl
import pytest
from samples import SAVED, TOPICS, table, tagged, topics

from sortal import Classifier

NASTY = (
    "</script><script>alert(1)</script><img src=//example.invalid onerror=alert(2)> $x^$ {{7*7}}"
)


@pytest.fixture
def report(cli, write):
    """A model with awkward labels, scored on rows of which the last three are mislabelled."""
    rename = {"food": "<i>食べ物$", "sport": "رياضة", "weather": "_$weather$"}.get
    texts, labels = topics(300)
    Classifier("bag").fit(texts, list(map(rename, labels))).save("model")
    texts, labels = topics(200, seed=1)
    texts += [f"soup bread {NASTY}", "cheese soup 今日は晴れ", "مرحبا بالعالم butter onion"]
    data = write("a.csv", table(texts, list(map(rename, labels + ["sport"] * 3))))

    def make(*options):
        scores = cli("eval", "model", data, "--json", "--report", "report.html", *options).json
        return scores, Path("report.html").absolute()

    return make


def test_the_page_in_a_browser(report, page):
    scores, path = report()
    page.goto(path.as_uri())
    assert page.requests == [path.as_uri()]
    assert page.locator(".big").first.inner_text() == f"{100 * scores['accuracy']:.1f}%"
    assert page.locator("figure svg").count() == 7
    assert "<i>食べ物$" in page.locator("figure", has_text="Class counts").text_content()

    rows = page.locator("#classes tbody td:nth-child(5)")
    for descending in (False, True):
        page.get_by_role("button", name="rows").click()
        expected = sorted((each["support"] for each in scores["per_class"]), reverse=descending)
        assert list(map(int, rows.all_inner_texts())) == expected
    words = page.locator("#classes tr", has_text="食べ物").locator(".word").all_inner_texts()
    assert set(words) == set(TOPICS["food"])

    assert sum(map(int, page.locator("#matrix button").all_inner_texts())) == 203
    page.locator("#matrix .against button").click()
    assert "<script>alert(1)</script>" in page.locator("dialog").inner_text()
    arabic = page.locator("article .text", has_text="مرحبا")
    assert arabic.evaluate("text => getComputedStyle(text).direction") == "rtl"
    assert "butter" in arabic.locator("mark.for").all_inner_texts()


def test_no_texts_leaves_no_word_of_any_text(report):
    assert "soup" in report()[1].read_text("utf-8")
    page = report("--no-texts")[1].read_text("utf-8")
    assert not re.search(r"soup|referee|thunder|alert|晴|u6674", page) and "رياضة" in page


def test_intervals_surround_the_scores_and_unseen_rows_come_first(cli, write):
    seen, new = topics(300, noise=0.3), topics(400, seed=1, noise=0.3)
    Classifier().fit(*seen).save("model")
    data = write("a.csv", table(seen[0] + new[0], seen[1] + new[1]))
    scores = cli("eval", "model", data, "--json", "--report", "r.html").json["unseen"]
    pattern = r'"big">([\d.]+)%.*?interval ([\d.]+)% to ([\d.]+)%'
    found = re.findall(pattern, Path("r.html").read_text("utf-8"), re.S)
    accuracy, macro = ([float(number) for number in each] for each in found[:2])
    assert macro[0] == round(100 * scores["macro_f1"], 1) and macro[1] < macro[0] < macro[2]
    assert macro[2] - macro[1] == pytest.approx(accuracy[2] - accuracy[1], rel=0.35)


def test_many_rows_and_classes_stay_under_five_megabytes(cli):
    rng = random.Random(0)
    words = ["".join(rng.choices("東京大阪天気野球寿司<&", k=30)) for _ in range(90)]
    Classifier().fit(words * 2, list(map(str, range(90))) * 2).save("model")
    rows = {"text": [text * 4 for text in rng.choices(words, k=100_000)]}
    pl.DataFrame(rows | {"label": rng.choices(range(90), k=100_000)}).write_parquet("a.parquet")
    cli("eval", "model", "a.parquet", "--report", "r.html")
    assert Path("r.html").stat().st_size < 5e6


@pytest.mark.parametrize("folder", sorted(SAVED.glob("*/")), ids=lambda folder: folder.name)
def test_every_model_and_task(cli, page, folder):
    card = json.loads((folder / "sortal.json").read_bytes())
    texts, labels = tagged(30, 1) if card["task"] == "several-labels" else topics(30, 1, noise=0.5)
    rows = {"text": texts, "label": labels}
    if card["task"] == "question":
        rows = {"question": texts, "candidates": [texts[:3]] * 30, "answers": [[0], [1], []] * 10}
    pl.DataFrame(rows).write_ndjson("a.jsonl")
    cli("eval", folder, "a.jsonl", "--report", "r.html")
    page.goto(Path("r.html").absolute().as_uri())
    assert page.locator(".big").count() == (2 if card["task"] == "one-label" else 3)
    assert page.locator("svg").count() >= 3 + 2 * bool(card["history"])
    assert bool(page.locator(".attention").count()) == (card["model"]["name"] == "qa-lstm")


def test_a_report_never_replaces_data(cli, write, tickets_model):
    data = write("a.csv", table(*topics(9)))
    assert "must end in .html" in cli("eval", tickets_model, data, "--report", data, status=2).err
