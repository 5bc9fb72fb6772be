"""The shapes of records and requests. They only validate: what passes is used as the JSON that it was."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from uams_hybrid.errors import InvalidInputError
from uams_hybrid.privacy import consent
from uams_hybrid.ump import protocol
from uams_hybrid.ump.signing import Json

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,3})?(Z|[+-]\d\d:\d\d)", re.ASCII)
_OPTIONAL: Any = None  # may be left out, but not be null
_FAULTS = {
    "missing": "is missing",
    "extra_forbidden": "is not a field that UMP 1.0 allows there",
    "model_type": "must be an object",
}


def _must(test: Any, expected: str) -> AfterValidator:
    def checked(value: str) -> str:
        try:
            if test(value):
                return value
        except ValueError:
            pass
        raise ValueError(f"must be {expected}")

    return AfterValidator(checked)


def _one_of(words: tuple[str, ...]) -> AfterValidator:
    return _must(words.__contains__, f"one of {', '.join(words)}")


Text = Annotated[str, _must(str.strip, "text that is not blank")]
Id = Annotated[
    str, _must(re.compile(r"urn:ump:[a-z2-7]{1,2000}").fullmatch, "urn:ump: and then letters a-z, digits 2-7")
]
Time = Annotated[
    str,
    _must(
        lambda text: _TIME.fullmatch(text) and datetime.fromisoformat(text),
        "a time such as 2026-05-08T06:30:00Z, with a zone and at most 3 decimals",
    ),
]
Duration = Annotated[str, _must(consent.DURATION.fullmatch, "a duration such as P30D or PT12H")]
Kind = Annotated[str, _one_of(protocol.KINDS)]
Status = Annotated[str, _one_of(protocol.STATUSES)]
Visibility = Annotated[str, _one_of(protocol.VISIBILITIES)]
Share = Annotated[float, Field(ge=0, le=1)]


class _Closed(BaseModel):
    """A field with a default is optional. The default itself is never used."""

    model_config = ConfigDict(strict=True, extra="forbid", defer_build=True)


class _Open(_Closed):
    model_config = ConfigDict(extra="ignore")


class _Body(_Closed):
    text: Text
    structured: dict[str, Any] = {}


class Scope(_Closed):
    owner: Text = ""
    visibility: Visibility = ""
    user: str = ""
    project: str = ""
    agent: str = ""
    session: str = ""


class _OwnScope(Scope):
    owner: Text
    visibility: Visibility


class _Validity(_Closed):
    observed: Time = ""
    valid_from: Time = ""
    valid_to: Time | None = None


class _Times(_Validity):
    created: Time


class _Lifecycle(_Closed):
    confidence: Share = 0
    salience: Share = 0
    decay: str = ""
    status: Status = ""


class _Relation(_Closed):
    type: Text
    target: Text


class _Source(_Closed):
    ref: str = ""
    provider: str = ""


class _Evidence(_Closed):
    ref: str
    weight: float = 0


ActorKind = Annotated[str, _one_of(("user", "agent", "model", "import", "scan"))]


class _Provenance(_Closed):
    actor: str
    actor_kind: ActorKind
    method: str
    source: _Source = _OPTIONAL
    evidence: list[_Evidence] = []


class _Consent(_Closed):
    retention: Duration = ""
    exportable: bool = True
    redact: list[str] = []


class _Integrity(_Closed):
    content_hash: str
    signature: str
    signer: str


class Record(_Closed):
    ump: str
    id: Id
    kind: Kind
    body: _Body
    scope: _OwnScope
    time: _Times
    lifecycle: _Lifecycle = _OPTIONAL
    supersedes: list[Id] = []
    superseded_by: list[Id] = []
    relations: list[_Relation] = []
    provenance: _Provenance = _OPTIONAL
    consent: _Consent = _OPTIONAL
    integrity: _Integrity = _OPTIONAL


class _Filter(_Closed):
    kind: list[Kind] = []
    status: list[Status] = []
    valid_at: Time | None = None


class _Hints(_Open):
    prefer: list[str] = []


class Recall(_Open):
    query: Text
    scope: Scope | None = None
    filter: _Filter | None = None
    limit: Annotated[int, Field(ge=1)] | None = None
    ranking_hints: _Hints | None = None


class Get(_Open):
    id: Text


class _Patch(_Closed):
    body: _Body = _OPTIONAL
    lifecycle: _Lifecycle = _OPTIONAL
    relations: list[_Relation] = []
    time: _Validity = _OPTIONAL
    provenance: _Provenance = _OPTIONAL


class _Actor(_Open):
    did: Text | None = None
    agent: Text | None = None
    kind: ActorKind | None = None


class Revise(Get):
    patch: _Patch
    actor: _Actor | None = None


class Forget(Get):
    reason: str = ""
    hard: bool = False


class Feedback(Get):
    outcome: str
    session: str | None = None


def checked(shape: type[BaseModel], value: Any) -> Json:
    """Return `value` if it has this shape. The refusal names the field, and never repeats its value."""
    try:
        shape.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))[:100] or f"the {shape.__name__.lower()}"
        fault = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
        raise InvalidInputError(f"{field} {_FAULTS.get(first['type'], fault)}") from None
    fields: Json = value
    return fields
