"""The README's and the recipes' commands, run on small data."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from samples import ROOT, TOPICS, table, topics
from servers import serving

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


@pytest.fixture
def files(write):
    shutil.copytree(ROOT / "examples", "examples")
    texts, labels = topics(90)
    for row, (text, label) in enumerate(zip(texts, labels, strict=True)):
        write(f"text/{label}/{row}.txt", f"http://news.example/{row}/\n2012-01-02\n記事 {text}")
        write(f"aclImdb/{['train', 'test'][row % 2]}/{label}/{row}.txt", f"{text}<br />")
    write("aclImdb/train/unsup/0.txt", "no label")
    shutil.make_archive("text", "gztar", ".", "text")
    write("classes.txt", "\n".join(TOPICS))
    for part in ("train", "test"):
        numbers = (list(TOPICS).index(label) + 1 for label in labels)
        write(f"{part}.csv", [(n, text[:9], text) for n, text in zip(numbers, texts, strict=True)])
        write(f"wire-{part}.csv", table([f"{text} " * 9 for text in texts], labels))
    quiz = (
        {"question": text, "candidates": list(TOPICS), "answers": [list(TOPICS).index(label)]}
        for text, label in zip(texts, labels, strict=True)
    )
    write("quiz.jsonl", "\n".join(map(json.dumps, quiz)))


JOBS = [*blocks("docs/recipes.md", "sh"), *(b for b in blocks("README.md", "sh") if "sortal " in b)]


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.split()[2])
def test_a_job_runs_from_file_to_server(cli, files, encoder, job):
    job = re.sub(r"--encoder \S+", f"--encoder {encoder} --epochs 1", job)
    for line in job.replace("qa-lstm", "qa-lstm --epochs 1").splitlines():
        tool, command, *arguments = shlex.split(line, comments=True)
        if (tool, command) == ("sortal", "serve"):
            with serving(*arguments) as client:
                assert client.post("/predict", json={"inputs": ["soup", "food"]}).status_code == 200
        elif tool == "sortal":
            cli(command, *arguments)
    assert list(Path().glob("*.html"))


def test_the_readmes_python():
    texts, labels = topics(60)
    exec(blocks("README.md", "python")[0], {"texts": texts, "labels": labels})
    assert Path("model/sortal.json").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text("utf-8").lower(), anchor
