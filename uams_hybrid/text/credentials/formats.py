"""Secrets that are known by their own format: the tokens of services, and private keys."""

import re
from collections.abc import Iterator

from uams_hybrid.text.credentials.values import Credential, is_placeholder

_RANDOM_KEY = r"(?=[A-Za-z]{0,40}\d)(?=\d{0,40}[A-Za-z])[A-Za-z0-9]{20,}+"
# Kind, substrings of which the token holds one, and pattern.
_FORMATS = (
    ("GitHub token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9]{20,}"),
    ("GitHub token", ("github_pat_",), r"github_pat_\w{30,}"),
    ("GitLab token", ("glpat-", "gldt-", "glrt-", "glptt-"), r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}(?:\.\w+)*"),
    ("Anthropic API key", ("sk-ant-",), r"sk-ant-[\w-]{20,}"),
    ("OpenAI-style API key", ("sk-",), r"(?<!-)sk-[\w-]{20,}"),
    ("AWS access key id", ("AKIA", "ASIA"), r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("AWS secret key", ("KIA",), r"AKIA[A-Z0-9]{16}[\s,:/|]{1,4}(?P<secret>[A-Za-z0-9/+]{40,})"),
    ("Google API key", ("AIza",), r"AIza[\w-]{30,}"),
    ("Google OAuth secret", ("GOCSPX-", "ya29."), r"(?:GOCSPX-|ya29\.)[\w-]{24,}"),
    ("Slack token", ("xox", "xapp-"), r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}"),
    ("Stripe key", ("k_live_", "k_test_", "whsec_"), r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    ("Hugging Face token", ("hf_",), r"hf_[A-Za-z0-9]{30,}"),
    ("npm token", ("npm_",), r"npm_[A-Za-z0-9]{30,}"),
    ("PyPI token", ("pypi-Ag",), r"pypi-Ag[\w-]{30,}"),
    ("JSON Web Token", ("eyJ",), r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w.-]*[\w-]"),
    ("Aliyun access key id", ("LTAI",), r"LTAI[A-Za-z0-9]{12,}"),
    ("Tencent Cloud secret id", ("AKID",), r"AKID[A-Za-z0-9]{28,}"),
    ("Telegram bot token", (":AA",), r"(?:bot)?(?P<secret>\d{8,12}:AA[\w-]{30,})"),
    ("SendGrid key", ("SG.",), r"SG\.[\w-]{16,32}\.[\w-]{30,}"),
    ("Docker token", ("dckr_pat_",), r"dckr_pat_[\w-]{20,}"),
    ("DigitalOcean token", ("_v1_",), r"do[por]_v1_[A-Za-z0-9]{40,}"),
    ("Shopify token", ("shpat_", "shpss_"), r"shp(?:at|ss)_[A-Za-z0-9]{32,}"),
    ("UMP capability token", ("umpcap.",), r"(?<![_-])umpcap\.[\w-]{20,}+\.ed25519:[\w-]{20,}"),
    ("Vault token", ("hvs.",), r"hvs\.[\w-]{24,}"),
    ("Groq API key", ("gsk_",), r"gsk_[A-Za-z0-9]{40,}"),
    ("age secret key", ("AGE-SECRET-KEY-",), r"AGE-SECRET-KEY-1[A-Za-z0-9]{40,}"),
    ("Slack webhook", ("hooks.slack",), r"hooks\.slack\.com/[a-z]{8,9}/(?P<secret>[\w/]{20,})"),
    ("Discord webhook", ("/api/webhooks/",), r"api/webhooks/\d{15,22}/(?P<secret>[\w-]{30,})"),
    ("Feishu webhook", ("/v2/hook/",), r"bot/v2/hook/(?P<secret>[\w-]{30,})"),
    ("WeCom webhook", ("key=",), r"webhook/send\?key=(?P<secret>[\w-]{30,})"),
    (
        "key in a URL",
        ("ey=", "auth=", "appid="),
        rf"(?<=[?&])(?:key|auth|appid(?=.\w{{32}}))=(?P<secret>{_RANDOM_KEY})(?![\w./%-])",
    ),
    ("URL signature", ("sig=",), r"(?<=[?&;])sig=(?P<secret>[\w%+/=]{40,})"),
)
_FORMAT_OF = {hint: (kind, pattern) for kind, hints, pattern in _FORMATS for hint in hints}
# A token may follow Chinese text or an escaped line break, but not a Latin letter or a digit.
_TOKEN_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))"

# No token is shorter than 15 printable characters. Written as x's, such words are quick to find.
_AS_XS = bytes(ord("x" if 0x20 < code < 0x7F and chr(code) not in "?`'\"(*" else " ") for code in range(256))
_LONG_WORD = b"x" * 15 + b"+"

_KEY_HEADER = r"-{4,5} ?BEGIN [A-Z0-9 ]{0,30}(?:PRIVATE|SECRET) KEY(?: BLOCK)? ?-{4,5}"
_KEY_FOOTER = r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{1,50}-{4,5}"
# What parts the lines of a key that is indented, quoted or held in a string.
_KEY_GAP = r"""(?:[\s>#"',+]|\\{1,2}[rn]){0,80}+"""
_KEY_LINE = (
    r"(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{0,200}|[A-Za-z0-9+/=]{16,}"
    r"""|[A-Za-z0-9+/=]{1,15}(?=[\r\n\\"']|\.\.\.|\Z))"""
)
_PUTTY_KEY = r"Private-Lines: \d{1,3}\s{1,8}([A-Za-z0-9+/=]{16,}(?:\r?\n[A-Za-z0-9+/=]++(?!-))*)"


def service_tokens(text: str) -> Iterator[Credential]:
    """Find the tokens of known services by their format."""
    shapes = text.encode("ascii", "replace").translate(_AS_XS)
    if _LONG_WORD[:-1] not in shapes:
        return
    words = " ".join([text[word.start() : word.end()] for word in re.finditer(_LONG_WORD, shapes)])
    for kind, pattern in dict.fromkeys(_FORMAT_OF[hint] for hint in filter(words.__contains__, _FORMAT_OF)):
        for match in re.finditer(_TOKEN_START + pattern, text, re.ASCII):
            group = match.lastgroup or 0
            if not is_placeholder(match[group]) and not _is_slug(match[group]):
                yield Credential(kind, *match.span(group))


def _is_slug(value: str) -> bool:
    """Tell a name such as `sk-learn-compatible-estimators` from a token."""
    return all(len(word) < 16 and re.fullmatch(r"[a-z]*\d?", word) for word in re.split("[-_]", value))


def private_keys(text: str) -> Iterator[Credential]:
    if "-" not in text:
        return
    if "Private-Lines" in text:
        yield from (Credential("private key", *match.span(1)) for match in re.finditer(_PUTTY_KEY, text))
    if " KEY" not in text:
        return
    end = 0
    while header := re.compile(_KEY_HEADER).search(text, end):
        end = header.end()
        line = re.compile(_KEY_GAP + _KEY_LINE)
        ends_line = re.compile(r"[ \t]{0,80}(?:[\r\n]|\\[rn]|\Z)").match(text, end)
        first = line.match(text, end)
        if not ends_line and not (first and (len(first[0]) >= 16 or "MII" in first[0])):
            continue  # The header is only mentioned, in a sentence or in code.
        footer = re.compile(_KEY_FOOTER).search(text, end)
        if footer and footer[1] == "END":
            end = footer.end()
        else:
            # A short line after a blank one is the text going on.
            while (more := line.match(text, end)) and (more[0].count("\n") < 2 or len(more[0]) > 16):
                end = more.end()
        yield Credential("private key", header.start(), end)
