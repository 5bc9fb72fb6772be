"""The refusals that the protocol has names for."""

from uams_hybrid.errors import InvalidInputError, RuleError, UamsError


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
