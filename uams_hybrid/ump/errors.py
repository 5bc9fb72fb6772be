"""The refusals that the protocol has names for."""

from uams_hybrid.errors import AmbiguousError, InvalidInputError, RuleError, UamsError


class TokenError(UamsError):
    """A token is malformed, out of its time, or not the owner's."""

    code = "unauthorized"


class SignatureError(InvalidInputError):
    """A record is not what its signer signed."""

    code = "signature-invalid"


class ConsentError(RuleError):
    """A record's own terms forbid this."""

    code = "consent-violation"


class UnsupportedError(InvalidInputError):
    """A version or an operation that we do not have."""

    code = "unsupported"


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
