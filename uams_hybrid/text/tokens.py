"""Turn text into index terms, and list the words that say little about a topic.

Spaced scripts give stems, and identifiers both whole and in parts. Unspaced scripts give single characters,
pairs of characters and, for Chinese, jieba's words, which carry `WORD_MARK` so that they are counted apart
from pairs.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from operator import add

import tantivy

from uams_hybrid.text.folding import is_han, normalize


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ENGLISH_STOP_WORDS = _words(
    """
    a an the this that these those some any each every all both either other such
    i me my mine myself we us our ours you your yours he him his himself she her hers herself
    it its itself they them their theirs themselves
    am is are was were be been being do does did doing done have has had having
    can could shall should will would might must
    what which who whom whose when where why how
    and or but if so than then as because while nor not no
    of in on at to for from by with about into onto over under up out off through during between
    there here also just very too ever
    """
)

CHINESE_STOP_WORDS = _words(
    """
    什么 什么样 什么时候 为什么 怎么 怎么样 怎样 如何 为何 多少 是否 请问
    哪 哪个 哪些 哪里 哪儿 哪一 哪种 哪位 谁 吗 呢 吧 啊 呀
    的 了 是 在 和 与 我 你 他 她 它 我们 你们 他们 这个 那个 这些 那些
    """
)
STOP_WORDS = ENGLISH_STOP_WORDS | CHINESE_STOP_WORDS

# With a date, these ask for whatever there is: "what happened last week", 昨天做了什么.
VAGUE_WORDS = _words(
    "anything everything happen happened going work worked 做 干 忙 发生 事 事情 有 过 都 些"
)

# So do these, but only in a question that has no other word: "what does yesterday's note say", 昨天的笔记.
NOTE_WORDS = _words(
    """
    note notes noted journal journals diary entry entries memory memories daily saved recorded logged
    say says said write wrote written talk talked discuss discussed show list tell find give read
    summary summarize summarise recap please stuff things
    笔记 日记 日志 记录 记忆 内容 记 写 说 讲 聊 讨论 里 里面 中 上
    那天 当天 啥 看 看看 一下 所有 全部 总结 给 下
    """
)

# Each group is a base form followed by its irregular forms. Forms that are also common words
# of another meaning (left, saw, rose, bit, lay) are left out.
_IRREGULAR = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, choose chose chosen, come came, deal dealt, dig dug, draw drew drawn,
    drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt,
    fight fought, find found, fly flew flown, forget forgot forgotten, freeze froze frozen,
    get got gotten, give gave given, go went gone goes, grow grew grown, hang hung, hear heard,
    hide hid hidden, hold held, keep kept, know knew known, learn learnt, lend lent, lose lost,
    make made, mean meant, meet met, overwrite overwrote overwritten, pay paid, rebuild rebuilt,
    rewrite rewrote rewritten, ride rode ridden, run ran, say said, see seen, seek sought, sell sold,
    send sent, shoot shot, show shown, sing sang sung, sit sat, sleep slept, speak spoke spoken,
    spend spent, stand stood, steal stole stolen, swim swam swum, take took taken, teach taught,
    tell told, think thought, throw threw thrown, understand understood, wake woke woken,
    wear wore worn, win won, write wrote written,
    child children, foot feet, index indices, man men, matrix matrices, mouse mice, person people,
    tooth teeth, vertex vertices, woman women
"""
BASE_FORMS = {form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms}

# Words by which a speaker places an event in time. The Chinese ones are pairs, as the index has them.
TIME_WORDS = _words(
    """
    yesterday today tonight tomorrow ago last next recently since week weekend month year
    monday tuesday wednesday thursday friday saturday sunday
    昨天 昨晚 前天 今天 今晚 明天 后天 上周 下周 周末 星期 个月 去年 今年 明年 年前 最近
    """
)

WORD_MARK = "="
MAX_TERM_LENGTH = 64
LONGEST_WORD = 6  # in Chinese characters
SEGMENTER_WINDOW = 500  # characters that jieba is given at a time

# The Indic blocks are named because `\w` leaves out their vowel signs.
_TOKEN = re.compile(
    r"""
    [1-9] (?<![\w.,].) \d?\d? (?:,\d\d(?=,))* (?:,\d{3})+ (?:\.\d+)? (?!,?\d)  # 1,500.25
    | (?:(?<![\w.)\]}])\.(?=[A-Za-z]))?                   # .env
    [\w\u0900-\u0963\u0966-\u0dff]+ (?:[-.'/]\w+)*        # build-07, v2.3.1, don't
    (?:(?<=[A-Za-z])(?:\+\+|(?<!\w\w)\#(?!\w)))?          # C++, C#
    | [^\w\s\x00-\x7f]                                    # perhaps an emoji
    """,
    re.VERBOSE,
)
_SEPARATORS = re.compile(r"(?<=.)\.|[-_/]")
_CASE_PARTS = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|[A-Z]|\d+")
CONTRACTION = re.compile(r"(?:n't|'(?:s|m|d|re|ve|ll))$", re.IGNORECASE)
_VERSION = re.compile(r"v?(\d+(?:\.\d+)+)")
# One dot is taken for a decimal point, and three for an address.
_GROUPED = r"([1-9]\d{0,2}(?:(?:[,_']\d{2,3})*[,_']\d{3}|(?:\.\d{3}){2}$))(\.\d+)?"
_STEMMER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw()).filter(tantivy.Filter.stemmer("english")).build()
)


def index_terms(text: str) -> list[str]:
    """Return the terms to index for `text`, with repeats. None holds white space."""
    terms: list[str] = []
    for run, unspaced in script_runs(normalize(text)):
        if unspaced:
            terms += run
            terms += pairs(run)
            terms += _chinese_words(run)
        else:
            for token in tokens(run):
                terms += token_terms(token)
    return terms


def matched_terms(text: str, terms: Iterable[str]) -> list[str]:
    """Return the query terms that `text` holds, without loading the segmenter."""
    text = normalize(text)
    spaced = " ".join(run for run, unspaced in script_runs(text) if not unspaced)
    words = {term for token in tokens(spaced) for term in token_terms(token)}
    if text.isascii():
        return [term for term in terms if term in words]
    return [
        term for term in terms if term in words or (_is_unspaced(term) and term.lstrip(WORD_MARK) in text)
    ]


def script_runs(text: str) -> Iterator[tuple[str, bool]]:
    """Cut `text` where the script changes, and say whether each run is written without spaces."""
    runs = [text] if text.isascii() else _unspaced_pattern().split(text)
    return ((run, number % 2 == 1) for number, run in enumerate(runs) if run)


def tokens(run: str) -> list[str]:
    """Return the words, identifiers and symbols of a spaced run."""
    return _TOKEN.findall(run)


def token_terms(token: str) -> tuple[str, ...]:
    # Very long tokens (encoded data, mostly) are kept out of the cache.
    return _cached_terms_of(token) if len(token) <= MAX_TERM_LENGTH else _terms_of(token)


def pairs(run: str) -> Iterator[str]:
    return map(add, run, run[1:])


def stem(word: str) -> str:
    if word in ENGLISH_STOP_WORDS or not (word.isascii() and word.isalpha()):
        return word
    return _STEMMER.analyze(BASE_FORMS.get(word, word))[0]


@cache
def _unspaced_pattern() -> re.Pattern[str]:
    # Thai and Lao, Myanmar, Khmer, kana, Han, Hangul. Compiled late: these ranges take 2 ms.
    return re.compile(
        "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3007\u3041-\u30fa\u30fc-\u30ff"
        "\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af]+)"
    )


def _is_unspaced(term: str) -> bool:
    return not term.isascii() and _unspaced_pattern().match(term[-1]) is not None


def _chinese_words(run: str) -> Iterator[str]:
    if len(run) < 2 or not any(map(is_han, run)):
        return
    import rjieba

    for start in range(0, len(run), SEGMENTER_WINDOW):
        for word in rjieba.cut_for_search(run[start : start + SEGMENTER_WINDOW]):
            if 2 <= len(word) <= LONGEST_WORD:
                yield WORD_MARK + word


def _terms_of(token: str) -> tuple[str, ...]:
    """Return a token's terms: the whole, then its pieces between separators, then their parts."""
    if len(token) == 1 and not token.isalnum():
        return (token,) if unicodedata.category(token) == "So" else ()
    token = CONTRACTION.sub("", token) or token
    if token[0].isdigit() and not token.isalnum() and (grouped := re.fullmatch(_GROUPED, token)):
        groups = re.findall(r"\d+", grouped[1])  # they are kept, since 80,443 may be a list
        whole = "".join(groups)
        numbers = [whole + (grouped[2] or ""), whole, *groups]
        return tuple(dict.fromkeys(number[:MAX_TERM_LENGTH] for number in numbers))
    if version := _VERSION.fullmatch(token.lower()):
        number = version[1][:MAX_TERM_LENGTH]
        return tuple(dict.fromkeys([number, ".".join(number.split(".")[:2])]))
    words = [token.replace("'", "")]
    for piece in filter(None, _SEPARATORS.split(token)):
        words.append(piece.replace("'", ""))
        if "'" in piece:  # O'Brien, l'avion
            words += (part for part in piece.split("'") if len(part) > 2)
        elif piece.isascii() and piece.isalnum():
            words += _CASE_PARTS.findall(piece)
    return tuple(dict.fromkeys(stem(word.casefold()[:MAX_TERM_LENGTH]) for word in words))


_cached_terms_of = lru_cache(maxsize=100_000)(_terms_of)
