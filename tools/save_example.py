"""Add a model to tests/saved with the scores that it gives today: save_example.py MODEL NAME.

Saved examples stand for users' models. Add one for each new kind or format, and never remake one.
"""

import json
import shutil
import sys
from pathlib import Path

import sortal

TEXTS = [
    "Where's my REFUND?",
    "the parcel &amp; the courier<br />never came",
    "Cafe\u0301 ｶﾞｽ 東京の天気 ฝนตกหนัก 날씨 मौसम الطقس 👍🏽",
    "password " * 300,
    "zxqv",
    "we saw rain and soup today",
    "the goal was very late",
]

if __name__ == "__main__":
    folder = Path(__file__).parents[1] / "tests/saved" / sys.argv[2]
    shutil.copytree(sys.argv[1], folder)
    model = sortal.load(folder)
    exact = model.predictor_.model.quick
    expected = {"texts": TEXTS, "tolerance": 1e-6 if exact else 1e-3}
    if isinstance(model, sortal.Ranker):
        expected["scores"] = [score for _, score in sorted(model.rank(TEXTS[0], TEXTS))]
    else:
        expected |= {
            "labels": model.classes_.tolist(),
            "scores": model.predict_proba(TEXTS).tolist(),
        }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
