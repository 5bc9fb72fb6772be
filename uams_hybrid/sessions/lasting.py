"""How likely a clause is to say something that lasts: logistic regression over its words and their classes.

The classes decide nothing by themselves. They let a weight that was fitted on "never" count for 永远不 too.
`eval/fit_lasting.py` fits the weights, which are in `models/lasting.json`.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import combinations, groupby, pairwise
from typing import NamedTuple

from uams_hybrid.config import shipped
from uams_hybrid.text.folding import is_han, normalize
from uams_hybrid.text.sentences import QUOTATION, masked

# `_` stands for a space. The longest phrase wins, and of equals the first.
_CLASSES = {
    "FUTURE": """from_now_on from_here_on going_forward moving_forward in_future in_the_future next_time
        henceforth 以后 今后 往后 下次 下回 从现在开始 从现在起 从今天起 从今以后""",
    "ALWAYS": """always never ever 一律 一概 永远 始终 从来不 从不 统一 总是 任何时候 别再 不要再 禁止 严禁
        绝对不 绝不 千万""",
    "WHENEVER": "whenever every_time each_time any_time 每次 每当 凡是 只要",
    "GENERALLY": """everywhere anywhere wherever in_general generally usually by_default where_possible
        when_possible across as_a_rule 尽量 优先 默认 一般 通常 平时 原则上 一向""",
    "RULE": """rule rules convention conventions policy principle guideline guidelines habit preference
        preferences source_of_truth 规范 规则 规矩 约定 规定 原则 为准 偏好""",
    "OURS": """this_repo this_repository this_project this_codebase this_team our around_here 这个项目 本项目
        这个仓库 我们的 团队 这边""",
    "NOW": """for_now right_now at_the_moment today tonight tomorrow yesterday this_time this_once temporarily
        just_now so_far yet this_week this_morning this_afternoon later never_mind currently 暂时 临时 这次
        这回 本次 今天 今晚 明天 昨天 刚才 刚刚 正在 马上 待会 等会 一会儿 稍后 晚点 先别 先不 先用 算了""",
    "HEDGE": """maybe perhaps probably possibly apparently might seem seems looks_like sounds_like i_think
        i_guess i_suspect i_believe i_assume i_wonder wondering not_sure imagine suppose assuming what_if
        let's_say considering thinking whether haven't_decided haven't_picked 可能 也许 或许 大概 好像 似乎
        貌似 估计 看起来 听说 据说 我猜 我怀疑 感觉 我觉得 应该是 不确定 说不定 假设 假如 还没定 考虑 再说""",
    "ASK": """? what what's why how which who where 吗 呢 是不是 有没有 要不要 会不会 为什么 为啥 是否 如何
        多少 多久 哪 什么 啥 怎么""",
    "POLITE": "can_you could_you would_you will_you can_we could_we 能不能 可不可以",
    "PLEASE": "please make_sure ensure be_sure remember_to don't_forget 请 麻烦 记得 务必",
    "WANT": """i_want_you_to i'd_like_you_to i_need_you_to i_expect_you_to i_would_like_you_to want_you_to
        like_you_to 我希望""",
    "REMEMBER": "remember keep_in_mind bear_in_mind have_in_mind note_that fyi btw 记住 注意 别忘了",
    "LIKE": """prefer prefers preferred love loves hate hates dislike enjoy can't_stand fan favourite favorite
        i_like don't_like likes i'd_rather annoys 喜欢 偏爱 讨厌 习惯 倾向 受不了 看不惯 最烦""",
    "DECIDE": """decided decision agreed chose chosen picked settled opted ruled_out go_with going_with
        went_with stick_with sticking_with standardize standardise adopted we'll_use final 决定 敲定 拍板 定了
        选了 选用 采用 就用 结论 最终 商量 讨论""",
    "CHANGE": """switched switching migrated migrating moved moving dropped dropping replaced removed retired
        deprecated ditched no_longer anymore 改用 换成 迁到 迁移到 切换到 弃用 废弃 不再 不要了 不用了
        放弃""",
    "MEANT": "on_purpose deliberately intentionally intentional by_design explicitly that's_why 故意 有意",
    "WRONG": "not_correct not_right not_true incorrect nope told_you 不对 错了 说了",
    "RATHER": "instead instead_of rather_than over 而不是",
    "TROUBLE": """error errors fail fails failed failing broken broke crash crashes wrong missing bug stuck
        hangs slow down issue problem still again too flaky getting 报错 错误 出错 失败 挂了 坏了 崩 卡住 问题
        不行 还在 还是 一直 又 太 超时""",
    "PICK": "option approach first second third last other former latter one 方案 第",
    "POINT": """it it's its this that that's these those they them there there's here above below both 这 那
        它 上面 下面 刚""",
    "ALL": "all every each any everything anything 所有 每 都 任何 全部",
    "MUST": """must should shouldn't mustn't need_to needs_to have_to has_to allowed 必须 应该 不能 不许 不准
        都要 都得 要""",
    "NOT": """don't do_not doesn't not no won't can't cannot isn't aren't avoid
        refrain stop quit without 不 别 不要
        没""",
    "WHEN": "when before after unless if until 的时候 之前 之后 如果 要是 除非",
    "WHY": "because since so so_that 因为 所以",
    "JUST": "just only 只 就行",
    "SAID": "says said say told wrote 说 提示",
    "WE": "we we're we've we'll we'd us 我们 咱们 大家",
    "LETS": "let's",
    "I": "i i'm i've i'll i'd me 我",
    "MY": "my 我的",
    "YOU": "you you're you've 你 您",
    "YOUR": "your 你的",
    "THE": "the",
    "A": "a an some 一个 个",
    "BE": "is are am be 是",
    "WAS": """was were did didn't had been got already i've_never have_never we've_never i've_always 了
        过 已经""",
    "WILL": "will would could can may 会 可以",
    "AT": "in on at for from to of with by under into through via as 在",
    "AND": "and but or also then 和 但 然后 另外 还有",
    "USE": "use uses using 用 使用",
    "STATE": """has have runs lives live needs requires owns supports listens takes depends belongs contains
        expires handles serves hosts maintains goes means work works 位于 负责 依赖 支持 需要 属于 叫 住在""",
    "CONDUCT": """keep ask answer reply respond explain name start end prefix suffix include write put follow
        treat call mention give provide show tell prefer 回答 回复 命名 写 放 问""",
    "JOB": """add fix make
        edit touch modify create build implement generate refactor update change rename remove delete move
        check look review run try commit push merge rebase open read find debug test revert undo continue go
        do help see set install upgrade convert translate summarize summarise clean rerun deploy print list
        帮我 把 改 修 加 删 查 看 跑 做 试 换 调 一下 实现 生成 创建 添加 重构 优化 解释 总结 翻译 继续
        提交""",
}
STANDING = frozenset(("FUTURE", "ALWAYS", "WHENEVER"))  # these say outright that something is to last
# These are also typed without the apostrophe.
_CONTRACTIONS = """
    i'm i've don't doesn't didn't can't won't isn't aren't haven't shouldn't you're we've let's that's what's
    there's
"""
_SPELLINGS = {word.replace("'", ""): word for word in _CONTRACTIONS.split()} | {
    "u": "you",
    "ur": "your",
    "pls": "please",
    "plz": "please",
}
_TOKEN = re.compile(r"[A-Za-z\d_@]++(?:['./-][A-Za-z\d_]++)*+|[^\W\d]|[?!:\0]")
# Each alternative starts with a character, since a pattern is then searched several times as fast.
_PAUSE = re.compile(
    r"， ?|； ?|,(?: |(?=[^\x00-\x7f]))|;(?: |(?=[^\x00-\x7f]))| (?:[-–—]{1,3} "
    r"|(?=so (?!that|much|many|far|i can)\w)(?<!\bis )(?<!are )(?<!was )(?<!not )(?<!'[sm] )"
    r"|(?=[^\x00-\x7f]{2})(?<=[^\x00-\x7f]{2} ))"
)

PREFERENCE, DECISION, FACT = KINDS = ("preference", "decision", "note")
WORDS = "w:"  # starts the name of each feature that holds words, and not only classes

_MARKS = {*STANDING, "GENERALLY", "LIKE", "DECIDE", "MEANT", "WANT"}
# These classes bear on the clauses around them too.
_FAR_REACHING = {"FUTURE", "ALWAYS", "RULE", "NOW", "HEDGE", "ASK", "POLITE", "REMEMBER", "WRONG", "TROUBLE"}
_FAR_REACHING |= {"SAID", "DECIDE", "MEANT", "JOB", "POINT", "WHY", "JUST"}


class Clause(NamedTuple):
    start: int
    end: int
    words: list[str]  # in lower case; a phrase of a class is one word
    tags: list[str]  # each word's class, in capitals, or else its shape


def clauses_of(sentence: str) -> list[Clause]:
    """Cut a sentence at its pauses. One that only sets a time or a condition stays with the next."""
    pauses = list(_PAUSE.finditer(masked(sentence, QUOTATION)))
    clauses: list[Clause] = []
    start = 0
    for end, following in [*(pause.span() for pause in pauses), (len(sentence), 0)]:
        words, tags = read(sentence[start:end])
        if not (following and _is_frame(words, tags) and not _has_pause(sentence[start:end])):
            clauses.append(Clause(start, end, words, tags))
            start = following
    return clauses


def read(text: str) -> tuple[list[str], list[str]]:
    """Return the words of a text and their tags. A quotation is one word, since it is not the writer's."""
    tokens = _TOKEN.findall(re.sub(QUOTATION, " \0 ", normalize(text)))
    plain = [_SPELLINGS.get(word, word) for word in map(str.lower, tokens)]
    words, tags, at = [], [], 0
    while at < len(plain):
        for phrase, tag in _phrases().get(plain[at], ()):
            if plain[at : at + len(phrase)] == phrase:
                words.append("_".join(phrase))
                tags.append(tag)
                at += len(phrase)
                break
        else:
            words.append(plain[at])
            tags.append(_shape(tokens[at], not at))
            at += 1
    return words, tags


def _has_pause(text: str) -> bool:
    return _PAUSE.search(masked(text, QUOTATION)) is not None


def _is_frame(words: list[str], tags: list[str]) -> bool:
    if not words:
        return False
    is_adverb = tags[-1] in ("FUTURE", "GENERALLY", "WHEN") and len(tags) <= 3
    opens = tags[0] in ("WHEN", "WHENEVER") or words[0] in ("for", "in", "regarding")
    return is_adverb or opens or tags[-1] == "WHEN" or words[-1] in ("时", "里", "前")


@lru_cache(10_000)
def _shape(token: str, is_first: bool) -> str:
    if not token.isascii():
        return "han" if is_han(token) else "word"
    if not token.replace("-", "").replace("'", "").isalpha():
        return "number" if token[0].isdigit() else token if token in "!:" else "code"
    if not token[is_first:].islower() and len(token) > 1:
        return "name" if token.istitle() or len(token) < 11 else "code"
    if token.endswith(("ing", "ed", "ly")) and not token.endswith(("eed", "ply", "bring")):
        return f"-{token[-2:]}"
    return "-s" if token.endswith("s") and not token.endswith(("ss", "us", "'s")) else "word"


@cache
def _phrases() -> dict[str, list[tuple[list[str], str]]]:
    """Return the phrases that start with each word, the longest first, each with its class."""
    every = (
        (phrase.split("_") if phrase.isascii() else list(phrase), name)
        for name, phrases in _CLASSES.items()
        for phrase in phrases.split()
    )
    by_start: dict[str, list[tuple[list[str], str]]] = {}
    for phrase, name in sorted(every, key=lambda pair: -len(pair[0])):
        by_start.setdefault(phrase[0], []).append((phrase, name))
    return by_start


class Setting(NamedTuple):
    """Where a sentence stands in its message."""

    length: int = 0  # of the message, in characters
    asks: bool = False  # the message holds a question mark
    on_rules: bool = False  # it speaks of rules, which then tend to come in numbers
    after_job: bool = False  # an order to make something came before, so this may only describe that thing
    heading: Sequence[str] = ()  # the tags of the line above its list


def judge(clauses: Sequence[Clause], at: int, setting: Setting) -> tuple[float, str]:
    """Return the chance that the clause `at` of a sentence lasts, and which of the `KINDS` it would be."""
    return weigh(features(clauses, at, setting), _weights())


def weigh(names: Iterable[str], weights: Mapping[str, Sequence[float]]) -> tuple[float, str]:
    preference = decision = fact = 0.0
    for for_preference, for_decision, for_fact in filter(None, map(weights.get, names)):
        preference += for_preference
        decision += for_decision
        fact += for_fact
    odds = [math.exp(min(total, 30)) for total in (preference, decision, fact)]
    return sum(odds) / (1 + sum(odds)), KINDS[odds.index(max(odds))]


def features(clauses: Sequence[Clause], at: int, setting: Setting) -> set[str]:
    _, _, words, tags = clauses[at]
    runs = ["^", *(tag for tag, _ in groupby(tags)), "$"]
    classes = sorted({tag for tag in tags if tag.isupper()})
    opening = next((tag for tag in tags if tag not in ("AND", "PLEASE")), "")
    found = {"bias", f"words {len(words).bit_length()}", *tags}
    message = [f"message over {least}" for least in (60, 120, 240) if setting.length > least]
    message += ["message asks"] if setting.asks else []
    message = ["message", *(["message on rules"] if setting.on_rules else message)]
    # Amid much else, little lasts, and least of all what is only implied. But "Always …" holds anywhere.
    if next((tag for tag in tags if tag not in ("AND", "PLEASE", "I")), "") not in _MARKS:
        found.update(message)
    if _MARKS.isdisjoint(classes):
        found.update(f"{name}, unmarked" for name in message)
    found.update(map(">".join, pairwise(runs)), map(">".join, zip(runs, runs[1:], runs[2:], strict=False)))
    found.update(map("&".join, combinations(classes, 2)))
    found.update(f"^{opening}&{tag}" for tag in ("", *classes, *{"-s", "name", "code"}.intersection(tags)))
    found.update(WORDS + word for word in words)
    found.update(f"{WORDS}{one} {other}" for one, other in pairwise(["^", *words, "$"]))
    for side, others in (("before", clauses[:at]), ("after", clauses[at + 1 :])):
        found.update(f"{side} {tag}" for other in others for tag in other.tags if tag in _FAR_REACHING)
        found.update([side] if others else [])
    found.update(f"affix&{tag}" for tag in classes if any(word.strip("_@") != word for word in words))
    found.update(f"heading {tag}" for tag in setting.heading if tag.isupper())
    if setting.after_job:
        found.update(("after a job", *(f"after a job&{tag}" for tag in classes)))
    return found


@cache
def _weights() -> dict[str, list[float]]:
    """Return each feature's weight for each of the `KINDS`."""
    file = shipped("models/lasting.json", "sessions")
    weights: dict[str, list[float]] = json.loads(file.read_bytes())
    return weights
