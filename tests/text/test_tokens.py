import math
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uams_hybrid.index.query import MAX_QUERY_TERMS, query_terms
from uams_hybrid.text.folding import fold
from uams_hybrid.text.tokens import MAX_TERM_LENGTH, index_terms, matched_terms


class Notes:
    """A vocabulary over a few notes, with a plain weighted match to rank them."""

    def __init__(self, *notes):
        self.terms = {note: set(index_terms(note)) for note in notes}
        self.counts = Counter(term for terms in self.terms.values() for term in terms)

    def frequency(self, term):
        return self.counts[term]

    def completions(self, prefix):
        return sorted(term for term in self.counts if term.startswith(prefix))

    def scores(self, query):
        roles = query_terms(query, self)
        return {
            note: sum(
                roles[t].weight * math.log(1 + len(self.terms) / self.counts[t]) for t in terms & set(roles)
            )
            for note, terms in self.terms.items()
            if any(role.is_anchor and term in terms for term, role in roles.items())
        }


@pytest.mark.parametrize(
    ("query", "note"),
    [
        ("预发", "上线前先在预发环境跑冒烟测试"),
        ("冒烟测试", "上线前先在预发环境跑冒烟测试"),
        *((query, "把Kafka日志挪到D盘并加锁") for query in ["日志", "锁", "D盘", "kafka", "锁在哪里"]),
        ("周五能部署吗", "周五不要部署到生产环境"),
        ("生产部署", "周五不要部署到生产环境"),
        ("UserById", "call getUserById first"),
        ("getuserbyid", "call getUserById first"),
        ("max retries", "MAX_RETRIES is 3"),
        ("selftest", "selftest-写入"),
        ("user name", "the username is unique"),
        ("English", "EnglishTest"),
        ("http", "HTTPServer"),
        ("retry", "the job was retried"),
        ("buy", "She bought a kayak"),
        ("Ann", "Ann's laptop"),
        ("2.3", "pinned to v2.3.1"),
        ("gitignore", "add it to .gitignore"),
        (".env", "copy config/.env first"),
        ("Postgre", "we run PostgreSQL"),
        ("kube", "Kubernetes upgrade"),
        ("数据库", "數據庫連線"),
        ("後臺", "后台任务"),
        ("ａｐｉ", "the API key"),
        ("cafe", "Café opens late"),
        ("STRASSE", "Straße"),
        ("デプロイ", "金曜日はデプロイしない"),
        ("ﾃﾞﾌﾟﾛｲ", "金曜日はデプロイしない"),
        ("배포", "금요일에는 배포하지 않는다"),
        ("СЕРВЕР", "перезапустить сервер"),
        ("сервер", "настройки сервера"),
        ("किताब", "यह किताब नई है"),
        ("ภาษา", "เรียนภาษาไทย"),
        ("𠮷野家", "午饭在𠮷野家吃"),
        ("to be or not to be", "To be, or not to be"),
        ("为什么", "没人知道为什么"),
        ("🚀", "shipped🚀"),
        ("❤", "thanks ❤️"),
    ],
)
def test_query_finds_its_note(query, note):
    assert list(Notes(note, "unrelated filler", "无关内容").scores(query)) == [note]


NAMES = ["build-07", "build-70", "v2.3.1", "v2.3.10", "C", "C++", "C#", ".env", "env"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("template", ["notes about {} here", "关于{}的说明", "We chose {}."])
def test_a_name_beats_its_lookalikes(name, template):
    scores = Notes(*map(template.format, NAMES)).scores(name)
    own = scores.pop(template.format(name))
    assert all(score < own for score in scores.values())


@pytest.mark.parametrize("query", ["明天天气怎么样", "周末生日", "what is the weather"])
def test_stray_characters_and_stop_words_make_no_hit(query):
    assert not Notes("周五不要部署到生产环境", "今天很热", "this is the plan").scores(query)


def test_a_word_the_index_holds_is_not_completed():
    assert list(Notes("java", "javascript").scores("java")) == ["java"]


def test_fold():
    assert fold("Ｃafé 軟體 İ") == "cafe 软体 i"


@given(st.text(st.characters(), max_size=60))
def test_any_text_gives_clean_terms(text):
    notes = Notes(text)
    for term in [*notes.counts, *query_terms(text, notes)]:
        assert term.split() == [term]
        assert len(term) <= MAX_TERM_LENGTH
        term.encode()


@given(st.text("ab Z1.-_+#部署环境デ", max_size=40))
def test_matching_agrees_with_indexing(text):
    terms = dict.fromkeys(index_terms(text), 1.0)
    assert matched_terms(text, terms) == list(terms)


@pytest.mark.parametrize("unit", ["a", "a.", "aB", "1.", "长", "\u0301\u0316", "\u3099", "'", "_", "\udcff"])
def test_long_repetitive_input_is_bounded(unit):
    text = unit * 50_000
    assert all(len(term) <= MAX_TERM_LENGTH for term in index_terms(text))
    assert len(query_terms(text, Notes("a"))) <= MAX_QUERY_TERMS


def test_a_very_long_query_keeps_its_rarest_terms():
    words = " ".join(str(number) for number in range(400))
    assert "399" in query_terms(words, Notes("399"))


def test_a_simplified_chinese_query_loads_nothing_heavy():
    script = """
import sys
from uams_hybrid.index.query import query_terms
from uams_hybrid.search.snippets import best_snippet

class Empty:
    frequency = staticmethod(lambda term: 0)
    completions = staticmethod(lambda prefix: [])

text = "\\u9884\\u53d1\\u73af\\u5883 deploy\\n" * 2
best_snippet(text, (0, len(text)), dict.fromkeys(query_terms(text, Empty()), 1.0))
print(sorted({"opencc", "rjieba", "jieba", "numpy", "yaml"} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.strip() == "[]"
