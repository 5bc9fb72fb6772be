"""Guessing which part of a prompt the person typed, and which they pasted.

No client says so, so this goes by the words and the layout. The guess is made on reading, never on storing:
a wrong one then loses no text, and a better one also holds for old turns.
"""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from uams_hybrid.sessions.turns import USER, split_by_sender
from uams_hybrid.text.fences import code_blocks
from uams_hybrid.text.sentences import split_sentences

_MAX_LEAD_LENGTH = 300  # characters of a sentence that announces a paste, or of a remark after one
_MAX_PASTES = 20
_MAX_LEADS = 200
_GAP = "\0"  # stands where a block with two marked ends was taken out
_BLOCK_OPENING = re.compile(
    r"(?m)^[ \t]{0,8}(?:(?P<quotes>\"\"\"|''')|<(?P<tag>[A-Za-z][\w-]{0,40})(?: [^<>\n]{0,200})?>)"
    r"|<(?P<paste>pasted_content)\b|(?<=[:：]) ?(?P<inline>\"\"\")"
)
_QUOTED_LINES = r"(?m)(?:^[ \t]{0,8}>.*\n?)++"
_QUOTES = {'"': '"', "“": "”", "「": "」", "『": "』", "---": "\n---", "===": "\n==="}

# Most prompts need few of these patterns, so each is compiled when it is first used.
_TEXTS = (
    r"e-?mails?|mail|letter|memo|newsletter|announcement|notice|messages?|thread|chat|conversation|transcript"
    r"|readme|contributing|changelog|article|post|web page|blog"
    r"|docs?|document(?:ation)?|guide|manual|handbook|policy"
    r"|licen[cs]e|contract|terms|text|paragraph|passage|excerpt|snippet|sentences?|quote|draft|essay|story"
    r"|feedback|comments?|review|reply|response|ticket|report|minutes|(?:meeting|release) notes|prompt|tweet"
)
_TEXTS_ZH = (
    "邮件|郵件|来信|通知|公告|消息|聊天记录|对话|文章|文档|文檔|手册|说明书|协议|合同|条款|文字|文本|原文|这段|這段"
    "|这句|這句|草稿|反馈|评论|评审意见|工单|报告|纪要|提示词|readme"
)
# Work that is done to a text, whatever the text is called.
_ON_A_TEXT = (
    r"(?i)\b(?:summari[sz]e|translate|proofread|paraphrase|rephrase|reword|tl;?dr|pasted?|pasting|copied"
    r"|forwarded|fwd|(?:fix|check|correct) (?:the |my )?(?:grammar|spelling|typos)|how do (?:you|i) say"
    r"|(?:rewrite|polish|shorten|critique|explain|review|reply to|respond to) (?:this|these|the following)"
    r"|make (?:this|it) (?:sound|shorter|more \w+)|following plan"
    r"|what does this (?:mean|say))\b"
    r"|\b(?:extract|classify) (?:the|all|this)\b|\bhelp me (?:answer|reply|respond)\b|帮我回复|提取"
    r"|翻译|翻譯|译成|翻成|润色|潤色|校对|改写|粘贴|转发|(?:总结|總結|概括)(?:一?下|这|這|以下)"
)
# A line that asks for such work and names no object, which must then be the lines below it.
_BARE_LINE = (
    r"(?i)(?:please |can you )?(?:summari[sz]e|translate|proofread|tl;?dr)"
    r"(?: (?:in|into|to) \w+)?(?:,? please)?|(?:请|帮我)?(?:翻译|总结|润色)(?:一下)?(?:[成为]\w{1,2}[文语])?"
)
_RECEIVED = (
    r"(?i)\b(?:(?:got|found|received|saw|read) this (?:from|on|in|at)|sent (?:me|us) this)\b"
    r"|\b(?:make|think) (?:of|about) this\b.{0,20}\bfrom\b|\bthis (?:is |came |just came )(?:in )?from\b"
    r"|(?:[发發转轉][来來]|收到)的.{0,12}(?:如下|在下面)"
)
_OTHERS = r"(?i)\b(?:from|their|his|her|here)\b|他们|对方|发来"
_REPORTED = (
    r"(?i)(?<!\bi )(?<!\bwe )\b(?:wrote|writes|says|said|sent(?: me| us)?(?: this)?|replied|posted|reads)$"
    r"|\baccording to\b|(?<!我)(?<!我们)(?<!来)(?<!是)(?<!如)(?:说|說|写道|写着|写的|发来的?|发的)$"
)
_A_TEXT = rf"(?:{_TEXTS})\b(?:\.md)?(?![/.-]\w)"
_NAMES_TEXT = (
    r"(?i)\b(?:this|these|following|here(?:[’']s| is| are)|below is|got|received|their|his|her|from"
    rf"|read|look at|check|see|review|(?!let)\w+[’']s)\b(?: [\w.’'/-]{{1,30}}){{0,4}}? {_A_TEXT}"
    rf"|\b{_A_TEXT} (?:below|from|by|i (?:got|found|received))\b|^\W{{0,4}}(?:the )?{_A_TEXT}$"
    rf"|(?:[这這]|下面|以下|收到|看|读|他们|对方|[发來来]的).{{0,20}}(?:{_TEXTS_ZH})"
    rf"|(?:{_TEXTS_ZH})(?:内容)?如下|^.{{0,8}}(?:{_TEXTS_ZH})(?:内容)?$|这段|這段"
)
# What these announce is one paragraph long.
_NAMES_OUTPUT = (
    r"(?i)\b(?:errors?|warnings?|output|logs?|traceback|stack ?trace|prints?|fails with"
    r"|(?:got|get|getting) this)$|(?:报错|错误|警告|输出|日志)(?:信息|内容)?(?:如下|是)?$"
)
_QUOTES_AGENT = r"(?i)\byou (?:wrote|said)$|你(?:刚才|之前)?(?:说|写)的?$"
_OUTPUT_LINE = re.compile(
    r"[ \t]{0,40}(?:=== |--- FAIL|Traceback |File \"|at \S{1,200} \(|[\w./-]{1,200}\.\w{1,5}:\d{1,6}:"
    r"|\[?\d{2,4}[-:/]\d\d[-:/]\d\d|[⏺⎿❯$] |(?:ERROR|WARN|WARNING|INFO|FAIL|FAILED)\b|\w{1,60}Error\b)"
)
_SHOWS = r"(?i)here|below|this is an? |这是|下面是|以下是"
_POINTS = r"(?i)\b(?:this|these|following|below|here)\b|[这這]|下面|以下|如下"
_ENDS_POINTING = (
    r"(?i)\b(?:this|these|following|below)(?: (?:in|into|to|for) \w+)?(?:,? please)?$"
    r"|如下$|[成为]\w{1,2}[文语]$"
)
_POINTS_BACK = r"(?i)\b(?:above|this|that|it)\b|上面|以上|上述|[这這]"
_ABOVE = r"(?i)\babove\b|上面|以上|上述"
_ASKS = (
    r"(?i)^\W{0,4}(?:please )?(?:(?:can|could|would) you|what|why|how|is (?:this|that)|does|do you"
    r"|should (?:i|we)|thoughts|summari[sz]e|translate|fix|explain|draft|implement|read|look at)\b"
    r"|^(?:帮我|请帮|你觉得|怎么|为什么|总结|翻译|把上面|把这|看看|看一下)"
)
# The person's own rules, also if they are about texts: "When you summarise: always …".
_OWN = (
    r"(?i)\b(?:remember|from now on|going forward|always|never|when(?:ever)? you|rules? for|^to summari[sz]e$"
    r"|as (?:i|we) said|(?:my|our) (?:\w+ )?(?:rules?|preferences?|conventions?|feedback|comments?|decisions?"
    r"|policy|answers?))\b|记住|記住|以后|以後|今后|每次|我的(?:要求|规则|习惯|反馈|意见)|的时候"
)
_ASIDE = (
    r"(?i)(?:also|btw|by the way|oh,? and|(?:and )?from now on|and remember|unrelated)\b|另外|对了|顺便|以后"
)
_THEIR_VOICE = r"(?i)\b(?:we|our|us)\b|我们|我司|贵司|您"
_ROLE = (
    r"(?i)\W{0,4}(?:(?:please|let[’']?s|i (?:want|need) you to|for this \w+,|from now on,?) )?"
    r"(?:you(?: are|[’']re)(?: now)? (?:an?|my|the \w+ (?:bot|agent|assistant))(?! (?:bit|little|lot)\b)\b"
    r"|(?:you will )?act as|pretend|role-?play|play the (?:role|part)|imagine (?:that )?you|your role is)"
    r"|(?:请|现在|从现在开始，?)?"
    r"(?:你(?:现在)?是一[个名位個只]|你?(?:来|现在)?扮演|假装你|假设你是|你的角色是)"
)
# How a mail or a document starts that nobody announced.
_DOCUMENT = (
    r"(?im)^(?:(?:from|subject|发件人|主题)[:：].*\n(?:to|cc|date|sent|from|subject|收件人|主题|日期)[:：]"
    r"|-{2,} ?(?:forwarded|original) message|on .{5,80} wrote:$|dear [\w .]{2,40}[,:]$|尊敬的"
    r"|(?:hi|hello) (?!claude|codex|gemini|cursor|there|again)\w{1,20}[,!]$|各位.{0,6}[:：，]$"
    r"|# (?!.{0,30}(?:task|goal|rules|context|requirements|spec|request|任务|目标|规则|需求|背景))\S.*\n)"
)
# A colon, a line's end, a sentence's end, or the space between a bare order and the lines pasted after it.
_LEAD_END = re.compile(
    r"：|:(?=[\s\0]|[A-Z][a-z]|[\u3400-\u9fff])|\n|\.(?= [A-Z])|\?(?= [A-Z])|。(?!\n)|？(?!\n)"
)
_BARE_ORDER = r"(?i:summari[sz]e|translate|proofread) (?=[A-Z][a-z]* \w.*\n)"
_STOPS = ".?!。？！"


class PromptParts(NamedTuple):
    typed: str
    pasted: str  # with what another agent sent


@lru_cache(maxsize=64)  # a brief reads the latest prompts for the goal, and again for wishes
def parts_of(prompt: str) -> PromptParts:
    """Split a prompt, which may still hold what a client or another agent added."""
    by_sender = dict(split_by_sender(prompt))
    pasted = [text for role, text in by_sender.items() if role != USER]
    rest = by_sender.get(USER, "").replace(_GAP, " ")
    for take_out in (_take_out_code, _take_out_delimited, _take_out_quotes_and_output):
        rest = take_out(rest, pasted)
    typed: list[str] = []
    for _ in range(_MAX_PASTES):
        before, paste, rest = _first_paste(rest, is_opening=not typed)
        typed.append(before)
        pasted.append(paste)
        if not rest:
            break
    own = "\n".join(filter(None, (piece.strip("\n") for piece in "\n".join(typed).split(_GAP))))
    return PromptParts(own.strip(), "\n".join(filter(None, [*pasted, rest])).replace(_GAP, "").strip())


def typed_in(prompt: str) -> str:
    return parts_of(prompt).typed


def gives_a_role(prompt: str) -> bool:
    """Tell a prompt that makes the model someone else, whose rules are then not the person's."""
    return bool(re.match(_ROLE, prompt))


def _take_out_code(text: str, pasted: list[str]) -> str:
    """Move fenced code to `pasted`, and return the text with a gap in the place of each block."""
    kept, at = [], 0
    for block in code_blocks(text):
        kept.append(text[at : block.start])
        pasted.append(text[block.start : (at := block.end)])
    return _GAP.join([*kept, text[at:]])


def _take_out_delimited(text: str, pasted: list[str]) -> str:
    """Likewise for what stands between triple quotes, or between a tag and its closing tag."""
    kept, at = [], 0
    for _ in range(_MAX_PASTES * 5):
        opening = _BLOCK_OPENING.search(text, at)
        if opening is None:
            break
        quotes, tag = opening["quotes"] or opening["inline"], opening["tag"] or opening["paste"]
        closing = text.find(quotes or f"</{tag}", opening.end())
        if closing < 0 and tag:
            kept.append(text[at : (at := opening.end())])
            continue
        end = (
            len(text) if closing < 0 else closing + 3 if quotes else text.find(">", closing) + 1 or len(text)
        )
        kept += [text[at : opening.start()], _GAP]
        pasted.append(text[opening.start() : (at := end)])
    return "".join(kept) + text[at:]


def _take_out_quotes_and_output(text: str, pasted: list[str]) -> str:
    """Likewise for quoted lines, and for the lines of a paragraph that a program printed."""
    if ">" in text:
        pasted += re.findall(_QUOTED_LINES, text)
        text = re.sub(_QUOTED_LINES, f"{_GAP}\n", text)
    paragraphs = []
    for paragraph in text.split("\n\n"):
        lines = paragraph.split("\n")
        printed = [at for at, line in enumerate(lines) if _OUTPUT_LINE.match(line)]
        if len(printed) > 1:
            output = slice(printed[0], printed[-1] + 1)
            pasted += lines[output]
            lines[output] = [_GAP]
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


def _first_paste(text: str, *, is_opening: bool) -> tuple[str, str, str]:
    """Find a paste that has no marks. Return what is typed before it, the paste, and what follows it."""
    document = re.search(_DOCUMENT, text)
    limit = document.start() if document else len(text)
    if is_opening and gives_a_role(text):
        return "", *_split_off_remark(text)
    if order := re.match(_BARE_ORDER, text):
        return order[0], *_split_off_remark(text[order.end() :])
    for end in islice(_LEAD_END.finditer(text, 0, limit), _MAX_LEADS):
        line = text[max(end.start() - _MAX_LEAD_LENGTH, 0) : end.start()].rpartition("\n")[2].strip()
        before, after = text[: end.end()], text[end.end() :].lstrip()
        if not after or after.startswith(_GAP):
            continue
        runs_on = bool(text[end.start() : end.end() + _MAX_LEAD_LENGTH].partition("\n")[0][1:].strip())
        is_colon = end[0] in ":："
        is_output = is_colon and (re.search(_QUOTES_AGENT, line) or re.search(_NAMES_OUTPUT, line))
        if not (
            is_output
            or (_colon_announces(line, runs_on) if is_colon else _line_announces(line, after, runs_on))
        ):
            continue
        if re.search(_OWN, _bare_sentences(line)[-1]) or (runs_on and _is_topic(line, after)):
            continue
        if is_output:
            paste, _, rest = after.partition("\n" if re.search(_QUOTES_AGENT, line) else "\n\n")
            return before, paste, rest
        quoted = _opening_quotation(after)
        return (before, quoted, after[len(quoted) :]) if quoted else (before, *_split_off_remark(after))
    if document:
        return text[:limit], *_split_off_remark(text[limit:])
    body, _, last = text.rstrip().rpartition("\n")
    if body.strip() and _GAP not in body and _refers_back(last):
        return "", body, last
    return text, "", ""


def _is_topic(line: str, after: str) -> bool:
    """Tell a line that only names the topic of the person's own rule, as in "Logs: always use JSON"."""
    is_rule = re.match(r"(?i)always|never|from now on|don[’']?t|以后|今后|一律|不要", after)
    is_foreign = (re.search(cue, line) for cue in (_ON_A_TEXT, _REPORTED, _RECEIVED, _OTHERS))
    return bool(is_rule) and "\n" not in after.rstrip() and not any(is_foreign)


def _colon_announces(line: str, runs_on: bool) -> bool:
    """Tell whether what follows this line's colon is someone else's text, or one to work on."""
    sentences = _bare_sentences(line)
    # People also type on after a colon, so there the text must be named close by.
    near = sentences[-1] if runs_on else " ".join(sentences[-2:])
    nearest = re.split("[,，;；]", near)[-1].strip() if runs_on else near
    is_foreign = re.search(_REPORTED, line) or re.search(_RECEIVED, near)
    return bool(is_foreign or re.search(_ON_A_TEXT, near) or re.search(_NAMES_TEXT, nearest))


def _line_announces(line: str, after: str, runs_on: bool) -> bool:
    """The same with no colon, which needs more proof: "this" may be a file, and the rest more orders."""
    line = line.rstrip(_STOPS)
    if runs_on and not re.search(_POINTS, line):
        return False
    if not runs_on and re.fullmatch(_BARE_LINE, line):
        return True
    if (
        line.endswith((":", "："))
        or _is_aside(after[:_MAX_LEAD_LENGTH])
        or re.match(r"[-*•]|\d+[.)、]", line)
    ):
        return False
    asks_of_rest = re.match(r"(?i)(?:is|are|does|what \w+) the following\b", line)
    if not runs_on and (re.search(_RECEIVED, line) or asks_of_rest):
        return True
    if not (runs_on or re.search(_POINTS, line)):
        return False
    if re.search(_ON_A_TEXT, line):
        return bool(re.search(_NAMES_TEXT, line) or (re.search(_ENDS_POINTING, line) and not runs_on))
    is_long = "\n" in after.strip() or bool(re.search(_THEIR_VOICE, after[:_MAX_LEAD_LENGTH]))
    is_shown = re.match(_SHOWS, line) or line.lower().endswith(("如下", "below"))
    return bool((is_shown or (is_long and re.match(_ASKS, line))) and re.search(_NAMES_TEXT, line))


def _is_aside(text: str) -> bool:
    return bool(re.match(_ASIDE, text)) and not re.search(_THEIR_VOICE, text)


def _refers_back(line: str) -> bool:
    """Tell a last line that asks about the text above it."""
    if len(line) > _MAX_LEAD_LENGTH or re.search(_OWN, line) or not re.search(_POINTS_BACK, line):
        return False
    is_about_text = re.search(_NAMES_TEXT, line) or re.search(_ON_A_TEXT, line)
    return bool(is_about_text and (re.search(_ASKS, line) or re.search(_ABOVE, line)))


def _opening_quotation(text: str) -> str:
    """Return the quotation with which a text opens, if its end is marked."""
    for opening, closing in _QUOTES.items():
        if text.startswith(opening) and (end := text.rfind(closing, len(opening))) >= 0:
            return text[: end + len(closing)]
    return ""


def _split_off_remark(text: str) -> tuple[str, str]:
    """Split a paste whose end is not marked from a last paragraph, if any, that addresses the agent."""
    paste, _, last = text.rstrip().rpartition("\n\n")
    is_short = paste and len(last) <= _MAX_LEAD_LENGTH
    is_remark = is_short and (_is_aside(last) or re.search(_ASKS, last) or re.search(_ABOVE, last))
    return (paste, last) if is_remark else (text, "")


def _bare_sentences(line: str) -> list[str]:
    """Return the sentences of a line without their stops; at least one, which may be empty."""
    return [sentence.rstrip(_STOPS) for sentence in split_sentences(line)] or [""]
