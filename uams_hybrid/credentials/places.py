"""Secrets known by where they stand: in a URL, a command line or a header."""

import re
from collections.abc import Iterator

from uams_hybrid.credentials.finding import Credential
from uams_hybrid.credentials.values import is_placeholder, is_reference

_IN_URL = r"""[^\s/"'`\x80-\U0010ffff]"""
_ARGUMENT = r"""["']?(?P<secret>[^\s"'`\x80-\U0010ffff]{3,200})"""
# Kind, a lower-case substring that must be there, and pattern.
_LOGINS = (
    # A port and then an address, as in http://host:80?to=a@b.org, is no password.
    ("password in a URL", "://", rf"://[\w.%+@-]{{0,100}}:(?!\d+[?#,;)])(?P<secret>{_IN_URL}{{1,200}})@"),
    ("password in a URL", "@tcp(", r"\w:(?P<secret>[!-9;-~]{1,100})@tcp\("),
    ("password", "curl ", rf"curl [^\n]{{0,200}}?(?<= )(?:-u|--user)[ =]?[\"']?[\w.@-]{{1,64}}:{_ARGUMENT}"),
    ("password", "mysql", rf"mysql(?:dump|admin)? [^\n|;&]{{0,200}}?(?<= )-p(?!\d+:\d){_ARGUMENT}"),
    ("password", "redis-cli ", rf"redis-cli(?= )[^\n|;&]{{0,200}}? -a {_ARGUMENT}"),
    ("password", "sshpass ", rf"sshpass -p ?{_ARGUMENT}"),
    *(
        ("password", f"{program} login ", rf"\b{program} login(?= )[^\n|;&]{{0,200}}? -p ?{_ARGUMENT}")
        for program in ("docker", "podman", "helm registry", "az", "oc")
    ),
    ("password", "sudo -s", rf"echo {_ARGUMENT}[\"']? ?\| ?sudo -S"),
    (
        "session cookie",
        "cookie: ",
        r"(?i:(?:sess|auth|token|sid)[\w.-]{0,30})=(?P<secret>(?=[\w%.:+/-]{0,40}\d)[\w%.:+/=-]{16,})",
    ),
    # Not any pin: boards have numbered ones.
    ("PIN", "pin is ", r"(?i:\b(?:my|card|bank|sim|phone) pin is) (?P<secret>\d{4,8})\b"),
    ("PIN", " code is ", r"(?i:\b(?:door|gate|alarm|pin) code is) (?P<secret>\d{4,8})\b"),
    ("password", "identified by", rf"(?i:identified by) (?=['\"]){_ARGUMENT}"),
    (
        "Authorization header",
        "authorization",
        r"""(?i:authorization[\\"'\] ]{0,4}[:：=,][\\"' ]{0,4}(?:bearer|basic|token) {1,4})"""
        r"(?P<secret>(?![a-z]{1,15}(?![\w.=+/-]))[\w.~+/=-]{7,}[\w=])",
    ),
    ("bearer token", "bearer ", r"(?i:bearer) (?P<secret>(?=[\w.~+/-]{0,40}\d)[\w.~+/-]{19,}[\w=]=?)"),
)
_STAND_INS = ("password", "passwd", "pass", "pwd", "pw", "token", "bar", "port")


def logins(text: str, lower: str) -> Iterator[Credential]:
    for kind, hint, pattern in _LOGINS:
        if hint in lower:
            for match in re.finditer(pattern, text, re.ASCII):
                value = match["secret"]
                if not (value.lower() in _STAND_INS or is_placeholder(value) or is_reference(value)):
                    yield Credential(kind, *match.span("secret"))
