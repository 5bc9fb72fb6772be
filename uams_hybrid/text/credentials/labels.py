"""Secrets that are known by the label before them, such as "password:" or 密码是."""

import re
from collections.abc import Iterator

from uams_hybrid.text.credentials.values import (
    JUDGED_LENGTH,
    NAME_IN_CODE,
    VARIABLE,
    Credential,
    is_code,
    is_description,
    is_passphrase,
    is_placeholder,
    is_random,
    is_reference,
    is_scrambled,
)

# Every label holds one of these, in lower case.
_LABEL_HINTS = ("pass", "pw", "psk", "secret", "token", "key")
_WIDE_LABEL_HINTS = (
    *_LABEL_HINTS,
    *"ｐｓｋ密钥鑰",
    "口令",
    "令牌",
    "权码",
    "權碼",
    "n码",
    "n碼",
    "n 码",
    "n 碼",
)
# How far before its hint a label may start, as "subscription key" does.
_LEAD = 13
# One character for one, so that offsets hold. Full-width commas and brackets stay, and end a value.
_FOLD = {code + 0xFEE0: code for code in range(0x21, 0x7F) if chr(code) not in ",;()!?"}
_FOLD |= str.maketrans("“”「」『』‘’\u3000\xa0碼鑰權為爲設換經應該變", '""""""\'\'  码钥权为为设换经应该变')
_LABEL = (
    r"(?i:(?P<password>pass(?:word|wd|phrase|code)|pwd|\bpw|\bpsk(?==)|密码|口令|授权码|pin ?码|(?-i:_PASS)"
    r"|(?:db|user|admin|root|smtp|mail|mysql|redis|ftp|auth|proxy|require|store|key)_?pass)"
    r"|(?P<key>(?:api|app|access|secret|private|account|auth|encryption|master|subscription|preshared)"
    r"[ _-]?key(?:_base)?|(?<=[a-z_-])secret|(?:client|app) secret"
    r"|(?:access|auth|api|refresh|bot)[ _-]?token|[密秘私金]钥|令牌)"
    r"|(?P<vague>secret|token|(?-i:_KEY)))"
    r"(?i:_(?:prod|production|dev|test|staging|\d))?"
)
_SEPARATOR = (
    # A closing quote or emphasis, or an aside: "password (staging):"
    r"""(?:\\?["']\]?|\*\*?|__?|``?|】| \([\w ]{1,20}\)| ?\([^ -~\n]{1,20}\)|（[^（）\n]{1,20}）"""
    r"| for [\w .@-]{1,30}(?=: ))?(?:"
    # A sign (past the account in "admin / secret"), an XML tag, or the `value:` under a `name:`
    r"(?P<assign>(?:: ?(?:str|string))?[ \t]{0,20}(?::=|=>|=(?!=)|::(?= )|:(?!:)(?!(?: [|>]-?)?\r?\n))"
    r"(?:\*\*(?= ))?[ \t]{0,20}(?:[a-z]{1,20} / )?|>(?=[^<\s]{1,200}</)|\r?\n {1,40}value: "
    r"""| value=|, ?"value": ?)"""
    r"|(?P<chinese> ?(?:[已就也都还被]|已经|默认|现在|目前|统一|仍然|一直|应该){0,2}"
    r"(?:(?:修改|更改|更新|重置|设置|设定|改|设|换|变)(?:[为成]了?|了)|是|为|如下) ?:? ?(?:[a-z]{1,20} / )?)"
    r"|(?P<english>(?i:(?: (?:for|of|on|to)(?: [\w.@'-]{1,30}){1,4}?)?"
    r" (?:(?:is |was |has |has been )?(?:set|changed|reset) to|(?:is|was)(?: now| still)?|will be|to)"
    r":? |'s ))"
    # Mere nearness: a space, a dash, a cell, the next line, an argument, or nothing after Chinese. After
    # "all use" or a bracket, the value must end its clause, or it is a name: 【忘记密码】iOS17闪退
    r"|(?P<space> [|—-] |(?:::| → | -> )(?=[\w-]{0,50}[!@#%^])|[ \t]{1,4}"
    r"|(?::(?: [|>]-?)?|(?<=\*\*))\r?\n {0,40}(?=\S{1,100}(?:[\r\n]|\Z))"
    r"""|\((?=["'])|(?<=[A-Z]["']), ?(?=["'])"""
    r"|(?:(?:都|统一)用 ?|(?<=】))(?=[!-~]{1,100}+(?:[\s，。；]|\Z))|(?<=[码令钥牌])))"
)
_NEAR_LABEL = rf"(?s:.{{0,{_LEAD}}}?){_LABEL}{_SEPARATOR}"
_QUOTED = r"""(\\?["']|``?+)(?![\s,)+])([^\r\n]{1,1000}?)(?<!\\)\1"""
# A bare value runs to a space, a quote, Chinese text, a closing tag or link, or the next `&name=`.
_BARE_CHARACTER = r"(?:(?![&;,][A-Za-z_ ]{1,30}=|</|\\n|\]\(|\]\])[!#-&(-_a-~])"
_BARE = rf"[\"'【]?({_BARE_CHARACTER}{{1,{JUDGED_LENGTH}}})"
# Tokens that page through results or mark up text, and keys that are meant to be seen.
_HARMLESS_LABEL = (
    r"(?i)(?:page|next|continuation|sync|idempotency|cancel|eos|bos|pad|unk|sep|cls|mask|public|publishable"
    r"|primary|foreign|gpg|cache|sort|partition|routing|old(?=pwd)|badge\.svg\?)[ _-]?(?:token|key|pwd)$"
)
# Words that say what a secret is like or where it is, or that only repeat the label.
_ABOUT_SECRETS = (
    r"(?:[a-z]+[_-])*(?:required|optional|none|null|true|false|empty|blank|unset|unknown|hidden|invalid"
    r"|incorrect|default|string|boolean|text|value|only|secure|random|unique|necessary|forgotten|keychain"
    r"|keyring|bitwarden|lastpass|keepass|vault|environment|credentials|use|date)"
    r"|(?:(?:new|old|db|user|the|my|api|access|auth|client|secret|private)[_-]?)?"
    r"(?:pass(?:word|wd|phrase)?|key|token)"
    r"|(?:my|fake|dummy|example)[_-](?:[a-z]+[_-])?(?:password|secret|key|token)"
)
_DESCRIBING_WORD = (
    r"(?:[a-z]+[_-])*[a-z]{3,}(?:ed|ing|ly|able|ible|tion|ive|less|ory)|(?:per|self|non|same)-[a-z-]+"
    r"|[a-z_]+_(?:password|secret|key|token)"
)


def label_hints(lower: str) -> list[int]:
    """Return the places, in order, at which a label may stand."""
    places = []
    for hint in filter(lower.__contains__, _LABEL_HINTS if lower.isascii() else _WIDE_LABEL_HINTS):
        at = -1
        while (at := lower.find(hint, at + 1)) >= 0:
            places.append(at)
    return sorted(places)


def labelled(text: str, hints: list[int]) -> Iterator[Credential]:
    """Find secrets by the label before them: "password: …", "the token is …", 密码是…."""
    if not text.isascii():
        text = re.sub(r"[^\0-\x7f]+", lambda wide: wide[0].translate(_FOLD), text)
    label_near = re.compile(_NEAR_LABEL, re.ASCII).match
    end = label_end = 0
    for hint in hints:
        if hint < label_end or not (label := label_near(text, max(hint - _LEAD, label_end))):
            continue
        start = label_end = label.end()
        if start < end:
            continue
        if quoted := re.compile(_QUOTED).match(text, start):
            start, value = quoted.start(2), quoted[2]
        elif bare := re.compile(_BARE).match(text, start):
            start, value = bare.start(1), _trim(bare[1])
        else:
            continue
        stop = start + len(value)
        # Backticks mark names in code as well as values: "the type of `password` is `bytes`".
        is_code_span = bool(quoted and "`" in quoted[1])
        is_name = is_code_span and (
            text.startswith("`", _name_end(label))
            or bool(re.fullmatch(NAME_IN_CODE, value))
            or is_code(value)
        )
        after = text[stop + is_code_span : stop + 20]
        if _is_secret(label, value, after, quoted=bool(quoted) and not is_name):
            if not quoted and (whole := re.compile(_BARE_CHARACTER + "++").match(text, start)):
                value = _trim(whole[0])
            end = start + len(value)
            yield Credential("password" if label["password"] else "secret key or token", start, end)


def _trim(value: str) -> str:
    """Drop the punctuation that belongs to the sentence or the code around a value."""
    return value.rstrip(".,;:?)]}\\") or value


def _is_secret(label: re.Match[str], value: str, after: str, *, quoted: bool) -> bool:
    """Judge a labelled value. The less the label and its setting prove, the more the value must."""
    # Most labels are words of a sentence, and the word after them is not worth judging.
    is_prose = label["space"] and value.isalpha() and value.islower() and len(value) < 32
    if len(value) < (4 if label["password"] else 8) or (is_prose and not _is_flag(label)):
        return False
    if is_placeholder(value) or is_reference(value):
        return False
    if label["space"] == "" and (after.startswith("]") or re.fullmatch(r"#\d+", value)):
        return False  # the text of a link, or a ticket: [[密码|v2-2024]], 忘记密码#1234
    name = _name(label)
    if re.search(_HARMLESS_LABEL, name) or is_description(value, after):
        return False

    flag = _is_flag(label)
    # DB_PASSWORD=..., --password=... and quoted values are literals, where other words may be variables.
    setting = label["assign"] == "=" and (flag or name[-3:].isupper())
    literal = setting or (quoted and not label["space"])
    if not quoted and (is_code(value) or (not setting and re.fullmatch(VARIABLE, value))):
        return False
    if " " in value or not value.isascii():
        return literal and bool(label["password"]) and is_passphrase(value)
    if label["space"] and not flag:
        # A ticket, a date or the next setting often stands there.
        unrelated = re.fullmatch(r"\|?\w+-[\w-]+|.*=.+|.*:|#\d+|[A-Za-z]+\d+\.\d+|.{1,5}", value)
        return is_random(value) or bool(label["password"] and is_scrambled(value) and not unrelated)
    if label["vague"]:
        mixed = re.search(r"[A-Za-z]\d+[A-Za-z]|^[A-Za-z]+\d{3,}$", value)
        return is_random(value) or bool(mixed and label["assign"] and label["vague"] != "_KEY")
    if is_scrambled(value):
        return bool(label["password"]) or literal or not value.replace(",", "").isdigit()
    if re.fullmatch(_ABOUT_SECRETS, value.lower()):
        return False
    if not setting and re.fullmatch(_DESCRIBING_WORD, value.lower()):
        return False
    return literal or is_random(value) or _is_plain_secret(label, value, after)


def _name(label: re.Match[str]) -> str:
    """Return a label with what leads up to it."""
    end = _name_end(label)
    return label.string[max(0, end - 50) : end]


def _name_end(label: re.Match[str]) -> int:
    return max(map(label.end, ("password", "key", "vague")))


def _is_flag(label: re.Match[str]) -> bool:
    name = _name(label)
    return "--" in name and bool(re.search(r"(?<![\w-])--[\w-]+$", name))


def _is_plain_secret(label: re.Match[str], value: str, after: str) -> bool:
    """Judge a bare value made of words, which may as well be prose or a variable."""
    if not re.fullmatch(r"[A-Za-z][a-z]*(?:-[A-Za-z]+)*", value) or label["space"]:
        return False
    hyphens = value.count("-")
    if hyphens >= 3:
        return True
    ends_clause = re.match(r"[ \t]*(?:$|[\r\n#。，；;&]|\.(?:\s|$))", after)
    if label["english"] or not ends_clause or " =" in (label["assign"] or ""):
        return False
    if hyphens:
        return bool(label["password"]) or hyphens == 2
    return len(value) >= 8 or value in ("admin", "root", "qwerty", "letmein", "guest")
