"""Secrets that are known by their place in a URL, a command line, a call, a header or a sentence."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from uams_hybrid.text.credentials.values import Credential, is_placeholder, is_reference, looks_like_password

_Table = dict[str, tuple[str, str]]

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
    "7z": ("7z[az]?", "-p"),
    "ipmitool ": ("ipmitool", "-P "),
    "mosquitto_": ("mosquitto_[ps]ub", "-P "),
    "smbclient ": ("smbclient", r"-U ?[\"']?[\w.\\/-]{1,64}%"),
    "lftp ": ("lftp", r"-u [\w.@-]{1,64},"),
    " login ": ("(?:docker|podman|helm registry|az|oc) login", "-p ?"),
}
# By the lower-case substring that must be there: kind and pattern.
_COMMANDS = {
    hint: ("password", rf"\b{program}(?= )[^\n|;&]{{0,200}}? {option}{_ARGUMENT}")
    for hint, (program, option) in _OPTIONS.items()
} | {
    "curl ": ("password", rf"curl(?= )[^\n]{{0,200}}? (?:-u|--user)[ =]?[\"']?[\w.@-]{{1,64}}:{_ARGUMENT}"),
    "sudo -s": ("password", rf"echo {_ARGUMENT}[\"']? ?\| ?sudo -S"),
    "convertto-securestring": ("password", rf"(?i:SecureString (?:-String )?)(?=[\"']){_ARGUMENT}"),
}
_ORACLE = r"(?:\b(?:sqlplus|expdp|impdp|sqlldr|rman target)(?: -\w){0,3} |oracle:thin:)\w{1,64}/"
_ADDRESSES = {
    # A port and then an address, as in http://host:80?to=a@b.org, is no password.
    "://": ("password in a URL", rf"://[\w.%+@-]{{0,100}}:(?!\d+[?#,;)])(?P<secret>{_IN_URL}{{1,200}})@"),
    "@tcp(": ("password in a URL", r"\w:(?P<secret>[!-9;-~]{1,100})@tcp\("),
    **dict.fromkeys(
        ("sqlplus", "pdp ", "sqlldr", "oracle:", "rman t"),
        ("password", rf"{_ORACLE}\"?(?P<secret>{_IN_URL}{{3,100}})\"?@"),
    ),
}
# A line of .pgpass: host, port, database, user and password.
_PGPASS = r"(?<![!-_a-~])[\w.*-]{1,100}:(?:\d{4,5}|\*)(?::[A-Za-z_*][\w.@-]{0,63}){2}:" + _ARGUMENT
_FIELDS = dict.fromkeys((":*:", "432:", ":543"), ("password", _PGPASS))
_CALL = rf"(?i:auth=?|login)\((?:[\"'][^\"'\n]{{1,100}}[\"']|\w{{1,40}}), ?[\"']{_LIKELY}[\"']\)"
_CALLS = dict.fromkeys(("auth(", "auth=(", "login("), ("password", _CALL))
_AFTER_USER = rf"(?i:user[^\n]{{0,80}}?[\s,]\s{{0,20}}[\"']?pass[\"']? ?[:=] ?)[\"']?{_LIKELY}"
_USER_AND_PASSWORD = rf"(?i:login|creds|credentials): `?[\w.@-]{{1,64}}(?:`? / `?|:)(?!//){_LIKELY}"
_BEFORE_LABEL = (
    rf"{_LIKELY_WORD}(?i:(?:as|is|for) (?:(?:the|my|your|our|its)(?: \w{{1,20}}){{0,2}} )?password)"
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
    "sqlplus ": ("password", rf"{_ORACLE}(?![!-~]{{0,100}}@){_LIKELY}"),
    "net use ": ("password", rf"/(?i:user):[!-~]{{1,100}} \"?{_LIKELY}"),
    **dict.fromkeys(("login: ", "creds: ", "credentials: "), ("password", _USER_AND_PASSWORD)),
    '"auth": "': (
        "password",
        r'"auth": "(?P<secret>(?=[a-z\d]{0,20}[A-Z])[A-Za-z0-9+/]{16,}+={0,2})"',
    ),  # Docker's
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


@cache
def _login_signs() -> list[tuple[Callable[[str], object], _Table]]:
    return [(re.compile(sign).search, table) for sign, table in _LOGINS]


def in_logins(text: str, lower: str, *, has_label: bool) -> Iterator[Credential]:
    """Find secrets by their place in a URL, a command line, a header or a sentence."""
    tables = [table for has_sign, table in _login_signs() if has_sign(lower)]
    for table in [*tables, _BESIDE_LABELS] if has_label else tables:
        for hint in filter(lower.__contains__, table):
            kind, pattern = table[hint]
            for match in _matches_near(hint, pattern, text, lower):
                group = match.lastgroup or 0
                value = match[group]
                is_stand_in = value.lower() in _STAND_INS or is_placeholder(value) or is_reference(value)
                if not is_stand_in and (group == "secret" or looks_like_password(value)):
                    yield Credential(kind, *match.span(group))


def _matches_near(hint: str, pattern: str, text: str, lower: str) -> Iterator[re.Match[str]]:
    """Search from a little before each `hint` to the end of its line."""
    end = 0
    while (at := lower.find(hint, end)) >= 0:
        start, end = max(end, at - _BEFORE_HINT), text.find("\n", at)
        end = len(text) if end < 0 else end
        yield from re.compile(pattern, re.ASCII).finditer(text, start, end)
