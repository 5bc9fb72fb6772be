"""What a value is: a placeholder, a reference, a term or code, or else something that may be a secret."""

import re
from typing import NamedTuple

JUDGED_LENGTH = 100  # characters; its start tells what a value is

_PLACEHOLDER = (
    r"(?i)^[<\[{].*[>\]}]$|^(?:\[masked|\{\{|\{\w+$|<[a-z _-]+$|\[[a-z]+$)"
    # Four x's turn up by chance inside real tokens, so there it takes eight.
    r"|(?<![a-z0-9])x{4}|x{4}$|x{8}|^x+$|\*{3}|\.{3}|[…•●]|^[\W_]+$"
    r"|(?:^|[_ -])(?:your|placeholder|redacted)(?:[_ -]|$)|^your|[_-]here$|你的|您的"
)
_REFERENCE = (
    # $TOKEN, ${TOKEN}, $(command), %TOKEN%, %s and #{token}
    r"\$(?:[A-Z_][A-Z0-9_]*|[a-z_][A-Za-z_]*|\d)(?![\w!@#$%^&*])|[$#][{(]|%\w+%$|%\(|%s|\$env:"
    # The name of an environment variable
    r"|_?[A-Z]++\d?[A-Z]*+(?:_(?:[A-Z]+\d{0,2}|\d))+(?:$|=)"
    # A path, or the address of a secret kept elsewhere
    r"|(?:~|\.{1,2})/|/[a-z.][a-z0-9_.-]*(?:/|$)|/Users/|[A-Za-z]:\\|[a-z0-9+]+://|(?:arn|vault|env|file|ssm):"
    r"|[a-z][a-z0-9_.-]*(?:/[a-z][a-z0-9_.-]*)+$"
    r"|[\w./\\-]*\.(?:pem|key|pub|p12|pfx|jks|json|ya?ml|toml|txt|env|conf|ini|md|py)$"
    r"|[a-z][a-z0-9._+-]{2,}@[a-z][a-z.-]+\.(?:com|org|net|edu|cn|io)$"
    r"|id_(?:rsa|ed25519|ecdsa)|(?:os\.environ|process\.env|secrets\.)|pk_(?:live|test)_|ssh-(?:rsa|ed25519)"
)
_TERM = (
    r"(?i)(?:(?:md|sm|base|utf|ed|hs|rs|es|oauth|v|u?int|varchar|rfc|ldap|tls|ntlmv|wpa|[bs]crypt)[#-]?\d+"
    r"|(?:[a-z]{1,12}[-_+]){0,2}(?:sha|aes|rsa|argon|pbkdf|pkcs|chacha|secp|prime(?=256)|ecdsa-p|nistp)"
    r"[#-]?\d+(?:id|[krv]1)?|(?:[a-z]{1,12}[-_+])?[2m]fa|\d{1,2}\.\d{1,2}\.\d{1,2}"
    r"|1password|k8s|x\.?509|\d+[+]?-?(?:bits?|bytes?|digits?|(?:char|min|sec)\w{0,99}|days?|hours?))"
    r"(?:[-_/+,.][\w+,./-]+)?$|\d{4}-\d\d-\d\d|\d{1,2}[-~]\d{1,3}$"
    # The name of a class, such as Ed25519PrivateKey
    r"|(?-i:[A-Z][A-Za-z]{0,5}\d{1,5}(?:[A-Z][a-z]+){0,3}(?:Key|Secret|Token)[A-Za-z]*(?:$|\.))"
)
# What follows an amount, or the name of a method.
_UNIT = (
    r"'s | ?(?:[位个個字天次年秒]|分钟|小时|加密|哈希|算法|格式|[类類]型|生成|管理的|过期"
    r"|bits?\b|bytes\b|char|digits)"
)

VARIABLE = r"[a-z]+(?:_[a-z]+)+_?\d?"
NAME_IN_CODE = rf"(?:[A-Z][a-z]+){{2,}}|{VARIABLE}|(?i:(?:new_?)?pass(?:word)?)\d|[\w.]+\(\)"


class Credential(NamedTuple):
    """Where a secret stands in a text. `kind` describes it to people, and never holds any of it."""

    kind: str
    start: int
    end: int


def lowered(text: str) -> str:
    """Return `text` in lower case, with each character in its place. Only İ would become two."""
    return text.replace("İ", "I").lower()


def looks_like_password(value: str) -> bool:
    is_word = len(value) >= 6 and value.isascii() and " " not in value and is_scrambled(value)
    is_word = is_word and not re.fullmatch(NAME_IN_CODE, value[:JUDGED_LENGTH])
    return is_word and not (is_placeholder(value) or is_reference(value) or is_description(value, ""))


def is_scrambled(value: str) -> bool:
    """Tell whether a value has the digits or symbols that words lack."""
    return bool(re.search(r"\d|\w[!@#$%^&*+~]\w|[A-Za-z][@#$%^&+]|^[A-Z]\w{6,}!", value))


def is_random(value: str) -> bool:
    """Tell whether a value holds a stretch that no person would write as a name."""
    if len(value) < 12:
        return False
    if re.fullmatch(r"[0-9a-fA-F-]{32,}", value):
        return True
    stretches = re.findall(r"[A-Za-z0-9+/]{10,}", value)
    return any(
        re.search(r"\d[A-Za-z]+\d|[A-Za-z]\d{3}|\d{3}[A-Za-z]", stretch)
        or (len(stretch) >= 20 and len(re.findall("[a-z][A-Z]", stretch)) * 5 >= len(stretch))
        for stretch in stretches
    )


def is_passphrase(value: str) -> bool:
    """Tell a quoted phrase that is a password from a prompt or a message about one."""
    talk = (
        r"(?i)pass|\b(?:the|a|an|is|be|to|of|in|for|not|no|or|see|ask)\b|^(?-i:[A-Z][a-z]+ )|[密口请必的{}()]"
    )
    return len(value) <= 64 and not re.search(talk, value)


def is_placeholder(value: str) -> bool:
    return bool(re.search(_PLACEHOLDER, value[:JUDGED_LENGTH]))


def is_reference(value: str) -> bool:
    return bool(re.match(_REFERENCE, value[:JUDGED_LENGTH], re.ASCII))


def is_description(value: str, after: str) -> bool:
    """Tell whether a value names a method or an amount: "is SHA-256", 密钥是2048位."""
    counted = re.match(_UNIT, after)
    return bool(re.match(_TERM, value[:JUDGED_LENGTH]) or (counted and not is_random(value)))


def is_code(value: str) -> bool:
    """Tell whether a bare value is a call, a subscript, a collection or an attribute."""
    call = r"(?!.*[)\]]\w)(?:[(\[{]|[*&!]*[A-Za-z_][A-Za-z_.]*\d{0,3}[A-Za-z_.]*(?:[(\[]|::|->|<[A-Za-z]))"
    owner = r"(?:self|this|cls|config|settings|args|env|req|request|[a-z]+_[a-z_]+)\."
    return bool(re.match(rf"{call}|{owner}|[A-Za-z_]+(?:\??\.[A-Za-z_]+)+!?$", value[:JUDGED_LENGTH]))
