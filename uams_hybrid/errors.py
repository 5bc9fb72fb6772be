"""Every error that the library raises on purpose. Each message is one line and says what to do."""


class UamsError(Exception):
    """Base of all our errors. `code` is stable, and is what the audit log records."""

    code = "error"

    def __init__(self, *args: object, case: str | None = None) -> None:
        super().__init__(*args)
        self.case = case  # which of its code's rules was broken, so that the web page can word it

    @property
    def message(self) -> str:
        """The reason as the command line gives it. `str(error)` names arguments instead of flags."""
        return self.args[0] if self.args and isinstance(self.args[0], str) else super().__str__()

    def __str__(self) -> str:
        from uams_hybrid.messages import Term, spelled

        return spelled(self.message, Term.in_python)


class InvalidInputError(UamsError):
    """An argument or an input file is malformed."""

    code = "invalid-input"


class NotFoundError(UamsError):
    """No root, project or entry goes by that name."""

    code = "not-found"


class AmbiguousError(UamsError):
    """A name fits more than one project or entry."""

    code = "ambiguous"


class RuleError(UamsError):
    """A change breaks a rule of the store."""

    code = "rule"


class SubjectTakenError(RuleError):
    """Current entries stand in the way; the new one must supersede `entry_ids`."""

    code = "subject-taken"

    def __init__(self, message: str, entry_ids: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.entry_ids = entry_ids


class TaskClaimedError(RuleError):
    """`owner` has claimed the task, and the lease has not run out."""

    code = "task-claimed"

    def __init__(self, message: str, owner: str = "") -> None:
        super().__init__(message)
        self.owner = owner


class ChangedError(RuleError):
    """What the caller saw has changed since. `present` is the JSON of how it is now."""

    code = "changed"

    def __init__(self, message: str, present: tuple[dict[str, object], ...] = ()) -> None:
        super().__init__(message)
        self.present = present


class CredentialError(RuleError):
    """A field holds what looks like a credential."""

    code = "credential"


class StorageError(UamsError):
    """The root could not be read or written."""

    code = "storage"


class ReadOnlyError(StorageError):
    """The root, or this view of it, takes no changes."""

    code = "read-only"


class LockTimeoutError(StorageError):
    """Another process kept a lock for too long."""

    code = "lock-timeout"


class UnreachableError(UamsError):
    """A server did not answer, or could not for now. The same request may succeed later."""

    code = "unreachable"


class ModelError(UamsError):
    """The embedding or reranking model is not to be had."""

    code = "model"


class UnauthorizedError(UamsError):
    """There is no token, or the server does not accept it."""

    code = "unauthorized"


class ForbiddenError(UamsError):
    """The token is good, but not for this."""

    code = "forbidden"


class SignatureError(InvalidInputError):
    """A UMP record is not what its signer signed."""

    code = "signature-invalid"


class ConsentError(RuleError):
    """A UMP record's own terms forbid this."""

    code = "consent-violation"


class UnsupportedError(InvalidInputError):
    """A version or an operation of UMP that we do not have."""

    code = "unsupported"
