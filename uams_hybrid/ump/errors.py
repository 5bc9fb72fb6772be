"""Our refusals by the protocol's names."""

from uams_hybrid.errors import (
    AmbiguousError,
    ConsentError,
    InvalidInputError,
    RuleError,
    SignatureError,
    UamsError,
    UnsupportedError,
)


class TokenError(UamsError):
    """A token is malformed, out of its time, or not the owner's."""

    code = "unauthorized"


_PROTOCOL_CODES = {
    "unauthorized": "unauthorized",
    "forbidden": "forbidden_scope",
    "read-only": "forbidden_scope",
    "not-found": "not_found",
    "rate-limited": "rate_limited",
    SignatureError.code: "signature_invalid",
    ConsentError.code: "consent_violation",
    UnsupportedError.code: "unsupported",
}


def protocol_code(error: UamsError) -> str:
    is_bad_request = isinstance(error, InvalidInputError | RuleError | AmbiguousError)
    return _PROTOCOL_CODES.get(error.code, "invalid_record" if is_bad_request else "internal")
