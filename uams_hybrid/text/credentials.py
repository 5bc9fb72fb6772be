"""Find and mask credentials in text.

A secret is known by its own format, by its place in a URL or a command, by the label before it, or by the
heading above it. A finding refuses a write, so talk about secrets, references to them and placeholders must
pass.

Every text is scanned, and substring searches are far quicker than patterns. So patterns are kept as text, and
are compiled and tried only where such a search calls for it. To keep time linear, every repeat is bounded, or
belongs to a match that the search then moves past.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

MASK = "[masked]"

_Table = dict[str, tuple[str, str]]

_ID_LENGTH = 36
_WORD_OR_ID = r"[a-z-]{0,14}|[0-9a-f-]*"
_JUDGED_LENGTH = 100  # characters; its start tells what a value is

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
    ("key in a URL", ("ey=", "auth="), rf"(?<=[?&])(?:key|auth)=(?P<secret>{_RANDOM_KEY})(?![\w./%-])"),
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

_IN_URL = r"""[^\s/"'`\x80-\U0010ffff]"""
_ARGUMENT = r"""["']?(?P<secret>[^\s"'`\x80-\U0010ffff]{3,200})"""
# Where the place proves little, the group `likely` takes a value only if it also looks like a password.
_LIKELY = r"""(?P<likely>[^\s"'`\x80-\U0010ffff]{6,100}+)"""
_LIKELY_WORD = rf"(?<![!#-&(-_a-~]){_LIKELY}[\"'`”」]? ?"
# Programs, each with the pattern of its name and of the option that takes a password.
_OPTIONS = {
    "mysql": ("mysql(?:dump|admin)?", r"-p(?!\d+:\d)"),
    "mongo": ("mongo(?:sh|dump|restore|import|export)?", r"-p (?!-|\d+:\d)"),
    "redis-cli ": ("redis-cli", "-a "),
    "sqlcmd ": ("sqlcmd", "-P ?"),
    "ldap": ("ldap(?:search|add|modify|delete|whoami)", "-w "),
    "zip -": ("(?:un)?zip", "-P "),
    " login ": ("(?:docker|podman|helm registry|az|oc) login", "-p ?"),
}
# By the lower-case substring that must be there: kind and pattern.
_COMMANDS = {
    hint: ("password", rf"\b{program}(?= )[^\n|;&]{{0,200}}? {option}{_ARGUMENT}")
    for hint, (program, option) in _OPTIONS.items()
} | {
    "curl ": ("password", rf"curl(?= )[^\n]{{0,200}}? (?:-u|--user)[ =]?[\"']?[\w.@-]{{1,64}}:{_ARGUMENT}"),
    "sudo -s": ("password", rf"echo {_ARGUMENT}[\"']? ?\| ?sudo -S"),
}
_ORACLE = r"(?:\b(?:sqlplus|expdp|impdp|sqlldr)(?: -\w){0,3} |oracle:thin:)\w{1,64}/"
_ADDRESSES = {
    # A port and then an address, as in http://host:80?to=a@b.org, is no password.
    "://": ("password in a URL", rf"://[\w.%+@-]{{0,100}}:(?!\d+[?#,;)])(?P<secret>{_IN_URL}{{1,200}})@"),
    "@tcp(": ("password in a URL", r"\w:(?P<secret>[!-9;-~]{1,100})@tcp\("),
    **dict.fromkeys(
        ("sqlplus", "pdp ", "sqlldr", "oracle:"),
        ("password", rf"{_ORACLE}\"?(?P<secret>{_IN_URL}{{3,100}})\"?@"),
    ),
}
# A line of .pgpass: host, port, database, user and password.
_PGPASS = r"(?<![!-_a-~])[\w.*-]{1,100}:(?:\d{4,5}|\*)(?::[A-Za-z_*][\w.@-]{0,63}){2}:" + _ARGUMENT
_FIELDS = dict.fromkeys((":*:", "432:", ":543"), ("password", _PGPASS))
_CALL = rf"(?i:auth=?|login)\((?:[\"'][^\"'\n]{{1,100}}[\"']|\w{{1,40}}), ?[\"']{_LIKELY}[\"']\)"
_CALLS = dict.fromkeys(("auth(", "auth=(", "login("), ("password", _CALL))
_AFTER_USER = rf"(?i:user[^\n]{{0,80}}?[\s,]\s{{0,20}}[\"']?pass[\"']? ?[:=] ?)[\"']?{_LIKELY}"
_BEFORE_LABEL = (
    rf"{_LIKELY_WORD}(?i:(?:as|is) (?:(?:the|my|your|our|its)(?: \w{{1,20}}){{0,2}} )?password)"
    r"(?=[.,;)\r]|$| (?:for|of|to|on|when|and|if)\b)"
)
_BEFORE_CHINESE_LABEL = (
    rf"{_LIKELY_WORD}(?:作[为為]|[设設][为為成]|[当當][作做]?)\D{{0,4}}?密[码碼]"
    r"(?![^\0-\x7f，。；！）登即就])"  # not 密码管理器
)
_BESIDE_LABELS = {
    "sshpass ": ("password", rf"sshpass -p ?{_ARGUMENT}"),
    " pass:": ("password", rf"-pass(?:in|out|word)? pass:{_ARGUMENT}"),
    "htpasswd -": ("password", rf"htpasswd -\w{{0,4}}b\w{{0,4}}(?: [!-~]{{1,100}}){{1,2}} [\"']?{_LIKELY}"),
    "chpasswd": ("password", rf"echo [\"']?\w{{1,64}}:{_ARGUMENT}[\"']? ?\| ?(?:sudo )?chpasswd"),
    **dict.fromkeys(("pass:", 'pass"', "pass=", "pass ="), ("password", _AFTER_USER)),
    " password": ("password", _BEFORE_LABEL),
    **dict.fromkeys(("密码", "密碼"), ("password", _BEFORE_CHINESE_LABEL)),
}
_PHRASES = {
    "cookie: ": (
        "session cookie",
        r"(?i:(?:sess|auth|token|sid)[\w.-]{0,30})=(?P<secret>(?=[\w%.:+/-]{0,40}\d)[\w%.:+/=-]{16,})",
    ),
    # Not any pin: boards have numbered ones.
    "pin is ": ("PIN", r"(?i:\b(?:my|card|bank|sim|phone) pin is) (?P<secret>\d{4,8})\b"),
    " code is ": ("PIN", r"(?i:\b(?:door|gate|alarm|pin) code is) (?P<secret>\d{4,8})\b"),
    "identified ": (
        "password",
        rf"(?i:identified (?:with \w{{1,40}} )?by) (?=['\"]){_ARGUMENT}"
        r"|IDENTIFIED BY (?P<likely>[!#-&(-:<-~]{6,30})",
    ),
    "authorization": (
        "Authorization header",
        r"""(?i:authorization[\\"'\] ]{0,4}[:：=,][\\"' ]{0,4}(?:bearer|basic|token) {1,4})"""
        r"(?P<secret>(?![a-z]{1,15}(?![\w.=+/-]))[\w.~+/=-]{7,}[\w=])",
    ),
    "bearer ": ("bearer token", r"(?i:bearer) (?P<secret>(?=[\w.~+/-]{0,40}\d)[\w.~+/-]{19,}[\w=]=?)"),
}
# Each table with a pattern that the text must match in lower case. It starts with a rare sign, to be quick.
_LOGINS = (
    ("-(?<= -)[a-z-]", _COMMANDS),
    ("@", _ADDRESSES),
    (r":[\d*]{1,5}:[a-z_*]", _FIELDS),
    (r"\((?:(?<=auth.)|(?<=auth=.)|(?<=login.))", _CALLS),
    (" ", _PHRASES),
)
_BEFORE_HINT = 300  # characters; no login starts earlier
_STAND_INS = ("password", "passwd", "pass", "pwd", "pw", "token", "bar", "port")

# Every label holds one of these, in lower case.
_LABEL_HINTS = ("pass", "pw", "secret", "token", "key")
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
    r"(?i:(?P<password>pass(?:word|wd|phrase|code)|pwd|\bpw|密码|口令|授权码|pin ?码|(?-i:_PASS)"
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
    r"(?:(?:修改|更改|更新|重置|设置|设定|改|设|换|变)(?:[为成]了?|了)|是|为|如下) ?:? ?)"
    r"|(?P<english>(?i:(?: (?:for|of|on|to)(?: [\w.@'-]{1,30}){1,4}?)?"
    r" (?:(?:is |was |has |has been )?(?:set|changed|reset) to|(?:is|was)(?: now| still)?|will be|to)"
    r":? |'s ))"
    # Mere nearness: a space, a dash, a cell, the next line, an argument, or nothing after Chinese. After
    # "all use" or a bracket, the value must end its clause, or it is a name: 【忘记密码】iOS17闪退
    r"|(?P<space> [|—-] |[ \t]{1,4}|:(?: [|>]-?)?\r?\n {0,40}(?=\S{1,100}(?:[\r\n]|\Z))"
    r"""|\((?=["'])|(?<=[A-Z]["']), ?(?=["'])"""
    r"|(?:(?:都|统一)用 ?|(?<=】))(?=[!-~]{1,100}+(?:[\s，。；]|\Z))|(?<=[码令钥牌])))"
)
_NEAR_LABEL = rf"(?s:.{{0,{_LEAD}}}?){_LABEL}{_SEPARATOR}"
_QUOTED = r"""(\\?["']|``?+)(?![\s,)+])([^\r\n]{1,1000}?)(?<!\\)\1"""
# A bare value runs to a space, a quote, Chinese text, a closing tag or link, or the next `&name=`.
_BARE_CHARACTER = r"(?:(?![&;,][A-Za-z_ ]{1,30}=|</|\\n|\]\(|\]\])[!#-&(-_a-~])"
_BARE = rf"[\"'【]?({_BARE_CHARACTER}{{1,{_JUDGED_LENGTH}}})"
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
_VARIABLE = r"[a-z]+(?:_[a-z]+)+_?\d?"

_NAME_IN_CODE = rf"(?:[A-Z][a-z]+){{2,}}|{_VARIABLE}|(?i:(?:new_?)?pass(?:word)?)\d|[\w.]+\(\)"

_BARE_LINE = r"[\r\n]++([!-~]{1,200})\r?$"
# A substring that must be there, and a pattern of the heading and the value.
_HEADINGS = (
    ("# ", rf"(?m)^#++ ([^\r\n]{{1,100}}){_BARE_LINE}"),
    ("\ntitle: ", rf'(?m)^title: "?([^\r\n"]{{1,100}})"?\r?\n(?:[^\n]{{0,500}}+\n){{0,30}}?---{_BARE_LINE}'),
)
# "Reset password" heads a guide or a bug, where "Database password" heads a secret.
_ACTION = (
    r"(?i)\b(?:(?:re)?set(?:ting)?|forgot(?:ten)?|chang(?:e|ed|ing)|enter|generate|rotate|update)\b"
    r"|修改|更改|重置|重設|[设設配]置|忘[记記]|找回|[输輸]入|生成"
)
_NO_VALUE = (
    r"!?\[.*[\])]|<.*>|\(.*\)|\*\*.*\*\*|```.*|#[a-z][a-z\d/_-]*|.*:"  # markup
    r"|`?[\w./-]*/[\w-]+\.\w+`?|[A-Z]+-\d+|\d+[/.]\d+[/.]\d+"  # a file, a ticket or a date
)
# How the heading of such a column ends: "DB password", 登录密码.
_SECRET_COLUMNS = (
    *("password", "passwd", "pwd", "api key", "secret key", "access token", "api token"),
    *("密码", "密碼", "口令", "密钥", "密鑰", "金鑰"),
)
_MOST_COLUMNS = 50


class Credential(NamedTuple):
    """Where a secret stands in a text. `kind` describes it to people, and never holds any of it."""

    kind: str
    start: int
    end: int


def find_credentials(text: str) -> list[Credential]:
    """Return the secrets in `text`, in order and without overlaps."""
    if len(text) <= _ID_LENGTH and re.fullmatch(_WORD_OR_ID, text):
        return []  # most of an entry's fields
    lower = _lower(text)
    hints = _label_hints(lower)
    found = [*_private_keys(text), *_service_tokens(text), *_logins(text, lower, has_label=bool(hints))]
    if hints:
        found += [*_labelled(text, hints), *_in_tables(text, lower)]
    if "\n" in text:
        found += _under_headings(text, lower)
    if not found:
        return found
    merged: list[Credential] = []
    # The sort is stable, so a known format names a secret that has a label too.
    for credential in sorted(found, key=lambda credential: credential.start):
        if merged and credential.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, credential.end))
        else:
            merged.append(credential)
    return merged


def mask_credentials(text: str) -> str:
    """Replace each secret with `[masked]`, keeping its line breaks so that line numbers hold."""
    # Masking one secret can lay bare another that was glued to it.
    while found := find_credentials(text):
        pieces = []
        done = 0
        for _, start, end in found:
            breaks = re.findall("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]", text[start:end])
            # The space keeps a lone CR from joining a later LF into one break.
            pieces += [text[done:start], MASK, *("\r " if mark == "\r" else mark for mark in breaks)]
            done = end
        text = "".join(pieces) + text[done:]
    return text


def under(title: str | None, text: str) -> str:
    """Return `text` below its title as a heading, which may be all that labels a secret."""
    return f"# {' '.join((title or '').split())[-100:]}\n{text}"


def mask_under(title: str | None, text: str) -> str:
    """Mask `text`, taking its title as a label. The title is not returned."""
    return mask_credentials(under(title, text)).partition("\n")[2]


def _lower(text: str) -> str:
    """Return `text` in lower case, with each character in its place. Only İ would become two."""
    return text.replace("İ", "I").lower()


def _service_tokens(text: str) -> Iterator[Credential]:
    """Find the tokens of known services by their format."""
    shapes = text.encode("ascii", "replace").translate(_AS_XS)
    if _LONG_WORD[:-1] not in shapes:
        return
    words = " ".join([text[word.start() : word.end()] for word in re.finditer(_LONG_WORD, shapes)])
    for kind, pattern in dict.fromkeys(_FORMAT_OF[hint] for hint in filter(words.__contains__, _FORMAT_OF)):
        for match in re.finditer(_TOKEN_START + pattern, text, re.ASCII):
            group = match.lastgroup or 0
            if not _is_placeholder(match[group]) and not _is_slug(match[group]):
                yield Credential(kind, *match.span(group))


def _is_slug(value: str) -> bool:
    """Tell a name such as `sk-learn-compatible-estimators` from a token."""
    return all(len(word) < 16 and re.fullmatch(r"[a-z]*\d?", word) for word in re.split("[-_]", value))


def _private_keys(text: str) -> Iterator[Credential]:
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


@cache
def _login_signs() -> list[tuple[Callable[[str], object], _Table]]:
    return [(re.compile(sign).search, table) for sign, table in _LOGINS]


def _logins(text: str, lower: str, *, has_label: bool) -> Iterator[Credential]:
    """Find secrets by their place in a URL, a command line, a header or a sentence."""
    tables = [table for has_sign, table in _login_signs() if has_sign(lower)]
    for table in [*tables, _BESIDE_LABELS] if has_label else tables:
        for hint in filter(lower.__contains__, table):
            kind, pattern = table[hint]
            for match in _matches_near(hint, pattern, text, lower):
                group = match.lastgroup or 0
                value = match[group]
                is_stand_in = value.lower() in _STAND_INS or _is_placeholder(value) or _is_reference(value)
                if not is_stand_in and (group == "secret" or _looks_like_password(value)):
                    yield Credential(kind, *match.span(group))


def _matches_near(hint: str, pattern: str, text: str, lower: str) -> Iterator[re.Match[str]]:
    """Search from a little before each `hint` to the end of its line."""
    end = 0
    while (at := lower.find(hint, end)) >= 0:
        start, end = max(end, at - _BEFORE_HINT), text.find("\n", at)
        end = len(text) if end < 0 else end
        yield from re.compile(pattern, re.ASCII).finditer(text, start, end)


def _label_hints(lower: str) -> list[int]:
    """Return the places, in order, at which a label may stand."""
    places = []
    for hint in filter(lower.__contains__, _LABEL_HINTS if lower.isascii() else _WIDE_LABEL_HINTS):
        at = -1
        while (at := lower.find(hint, at + 1)) >= 0:
            places.append(at)
    return sorted(places)


def _labelled(text: str, hints: list[int]) -> Iterator[Credential]:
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
            or bool(re.fullmatch(_NAME_IN_CODE, value))
            or _is_code(value)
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
    if _is_placeholder(value) or _is_reference(value):
        return False
    if label["space"] == "" and (after.startswith("]") or re.fullmatch(r"#\d+", value)):
        return False  # the text of a link, or a ticket: [[密码|v2-2024]], 忘记密码#1234
    name = _name(label)
    if re.search(_HARMLESS_LABEL, name) or _is_description(value, after):
        return False

    flag = _is_flag(label)
    # DB_PASSWORD=..., --password=... and quoted values are literals, where other words may be variables.
    setting = label["assign"] == "=" and (flag or name[-3:].isupper())
    literal = setting or (quoted and not label["space"])
    if not quoted and (_is_code(value) or (not setting and re.fullmatch(_VARIABLE, value))):
        return False
    if " " in value or not value.isascii():
        return literal and bool(label["password"]) and _is_passphrase(value)
    if label["space"] and not flag:
        # A ticket, a date or the next setting often stands there.
        unrelated = re.fullmatch(r"\|?\w+-[\w-]+|.*=.+|.*:|#\d+|[A-Za-z]+\d+\.\d+|.{1,5}", value)
        return _is_random(value) or bool(label["password"] and _is_scrambled(value) and not unrelated)
    if label["vague"]:
        mixed = re.search(r"[A-Za-z]\d+[A-Za-z]|^[A-Za-z]+\d{3,}$", value)
        return _is_random(value) or bool(mixed and label["assign"] and label["vague"] != "_KEY")
    if _is_scrambled(value):
        return bool(label["password"]) or literal or not value.replace(",", "").isdigit()
    if re.fullmatch(_ABOUT_SECRETS, value.lower()):
        return False
    if not setting and re.fullmatch(_DESCRIBING_WORD, value.lower()):
        return False
    return literal or _is_random(value) or _is_plain_secret(label, value, after)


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


def _under_headings(text: str, lower: str) -> Iterator[Credential]:
    """Find bare values that only the heading or title above them shows to be secrets."""
    matches = (match for hint, pattern in _HEADINGS if hint in lower for match in re.finditer(pattern, text))
    for match in matches:
        heading, value = match.groups()
        is_name = not (_is_scrambled(value) or _is_random(value) or value.islower())  # "Overview"
        if is_name or heading == value or not _may_label(heading, value):
            continue
        line = f"{heading}: {value}"
        shift = match.end(2) - len(line)
        small = _lower(line)
        for kind, start, end in (
            *_logins(line, small, has_label=False),
            *_labelled(line, _label_hints(small)),
        ):
            if start + shift >= match.start(2):
                yield Credential(kind, start + shift, end + shift)


def _in_tables(text: str, lower: str) -> Iterator[Credential]:
    """Find the cells of a Markdown table that only their column's heading shows to be secrets."""
    if "|" not in text or not any(map(lower.__contains__, _SECRET_COLUMNS)):
        return
    columns: dict[int, str] = {}
    above: list[str] = []
    start = 0
    for line in text.split("\n"):
        cells = line.split("|")
        if len(cells) == 1:
            columns = {}
        elif not line.strip("|-: \r"):
            headings = (cell.strip(" *\r").lower() for cell in above[:_MOST_COLUMNS])
            columns = {at: name[-100:] for at, name in enumerate(headings) if name.endswith(_SECRET_COLUMNS)}
        for at, heading in columns.items():
            value = cells[at].strip(" `\r") if at < len(cells) else ""
            if _looks_like_password(value) and _may_label(heading, value):
                first = start + sum(map(len, cells[:at])) + at + cells[at].index(value)
                yield Credential("password", first, first + len(value))
        above, start = cells, start + len(line) + 1


def _looks_like_password(value: str) -> bool:
    is_word = len(value) >= 6 and value.isascii() and " " not in value and _is_scrambled(value)
    is_word = is_word and not re.fullmatch(_NAME_IN_CODE, value[:_JUDGED_LENGTH])
    return is_word and not (_is_placeholder(value) or _is_reference(value) or _is_description(value, ""))


def _may_label(heading: str, value: str) -> bool:
    """Tell whether a heading can be the label of a secret, and `value` that secret."""
    return not re.fullmatch(_NO_VALUE, value[:200]) and (_is_random(value) or not re.search(_ACTION, heading))


def _is_scrambled(value: str) -> bool:
    """Tell whether a value has the digits or symbols that words lack."""
    return bool(re.search(r"\d|\w[!@#$%^&*+~]\w|[A-Za-z][@#$%^&+]|^[A-Z]\w{6,}!", value))


def _is_random(value: str) -> bool:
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


def _is_passphrase(value: str) -> bool:
    """Tell a quoted phrase that is a password from a prompt or a message about one."""
    talk = (
        r"(?i)pass|\b(?:the|a|an|is|be|to|of|in|for|not|no|or|see|ask)\b|^(?-i:[A-Z][a-z]+ )|[密口请必的{}()]"
    )
    return len(value) <= 64 and not re.search(talk, value)


def _is_placeholder(value: str) -> bool:
    return bool(re.search(_PLACEHOLDER, value[:_JUDGED_LENGTH]))


def _is_reference(value: str) -> bool:
    return bool(re.match(_REFERENCE, value[:_JUDGED_LENGTH], re.ASCII))


def _is_description(value: str, after: str) -> bool:
    """Tell whether a value names a method or an amount: "is SHA-256", 密钥是2048位."""
    counted = re.match(_UNIT, after)
    return bool(re.match(_TERM, value[:_JUDGED_LENGTH]) or (counted and not _is_random(value)))


def _is_code(value: str) -> bool:
    """Tell whether a bare value is a call, a subscript, a collection or an attribute."""
    call = r"(?!.*[)\]]\w)(?:[(\[{]|[*&!]*[A-Za-z_][A-Za-z_.]*\d{0,3}[A-Za-z_.]*(?:[(\[]|::|->|<[A-Za-z]))"
    owner = r"(?:self|this|cls|config|settings|args|env|req|request|[a-z]+_[a-z_]+)\."
    return bool(re.match(rf"{call}|{owner}|[A-Za-z_]+(?:\??\.[A-Za-z_]+)+!?$", value[:_JUDGED_LENGTH]))
