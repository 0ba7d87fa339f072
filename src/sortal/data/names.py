"""The names that people give their columns."""

import re

from sortal.data.labels import plain

HEADINGS = set("title headline subject heading タイトル 件名 标题 titel titre título".split())
BODIES = set(
    """text texts sentence review reviews message msg content contents body comment comments tweet
    document doc description utterance query question input article abstract post sms email feedback
    phrase news texte texto testo tekst текст 本文 テキスト 文章 文 文本 内容 评论 텍스트 본문 내용
    ข้อความ نص""".split()
)
LABELS = set(
    """label labels category categories class classes sentiment polarity intent topic topics tag
    tags target y genre emotion kategorie klasse catégorie categoría categoria classe etiqueta
    метка категория カテゴリ カテゴリー ラベル 分類 类别 标签 分类 라벨 레이블 카테고리""".split()
)
IDS = {"id", "index", "idx", "row", "number", "no", "uuid", "key", "url", "file", "unnamed"}
# For questions, in order of preference, without spaces or underscores.
QUESTIONS = "question query prompt questionstem stem questiontext 質問 問題 问题".split()
CANDIDATE_LISTS = "candidates answerchoices choices options".split()
CANDIDATES = "candidate sentence answer passage response".split()
ANSWERS = "answers correctanswer answerkey correct iscorrect label answer key 正解 答案".split()
CONTEXTS = "context passage paragraph".split()
_KNOWN = HEADINGS | BODIES | LABELS | {"id", "answer", *QUESTIONS, *CANDIDATE_LISTS}


def words(name: str) -> list[str]:
    """`Review_Text`, `reviewText` and ` review text ` are all `review` and `text`."""
    return re.findall(r"[^\s_\-.:#/\d]+", plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def is_known(name: str) -> bool:
    return len(name) < 40 and plain(name) in _KNOWN


def is_id(name: str) -> bool:
    return bool(IDS.intersection(words(name)[-1:]))
