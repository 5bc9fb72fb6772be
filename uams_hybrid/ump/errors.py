"""Our refusals by the protocol's names, over HTTP and over MCP."""

from uams_hybrid.errors import AmbiguousError, InvalidInputError, RuleError, UamsError

_PROTOCOL_CODES = {
    "unauthorized": "unauthorized",
    **dict.fromkeys(("forbidden", "read-only", "misdirected"), "forbidden_scope"),
    **dict.fromkeys(("not-found", "no-route"), "not_found"),
    "rate-limited": "rate_limited",
    "signature-invalid": "signature_invalid",
    "consent-violation": "consent_violation",
    "unsupported": "unsupported",
}


def protocol_code(error: UamsError) -> str:
    is_bad_request = isinstance(error, InvalidInputError | RuleError | AmbiguousError)
    return _PROTOCOL_CODES.get(error.code, "invalid_record" if is_bad_request else "internal")
