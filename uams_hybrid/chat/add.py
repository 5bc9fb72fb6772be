"""`add`: a write that works out the title, type, subject and project by itself."""

from __future__ import annotations

from collections.abc import Sequence

from uams_hybrid.changes.editor import Editor, editor_for
from uams_hybrid.changes.projects import named_or_current_place
from uams_hybrid.changes.rules import Draft, labels, new_entry
from uams_hybrid.changes.write import WriteResult, write
from uams_hybrid.chat import llm
from uams_hybrid.chat.extract import Extraction, conversation_in, extract
from uams_hybrid.conflicts.judge import Conflict
from uams_hybrid.context import Context
from uams_hybrid.entry import Entry, body_key, title_from
from uams_hybrid.errors import AmbiguousError, InvalidInputError, NotFoundError, SubjectTakenError
from uams_hybrid.messages import command, joined, option
from uams_hybrid.privacy.spans import without_private
from uams_hybrid.result import Result, replace
from uams_hybrid.sessions.lasting import FACT
from uams_hybrid.sessions.statements import LONGEST_STATEMENT, LeftOut, Statement, sift, subject_of
from uams_hybrid.store.projects import ProjectName
from uams_hybrid.vocabulary import MEMORY_TYPES

_EXTRACTED = "conversation"  # the default source of extracted statements
_MOST_PLUSES = 3


class AddResult(Result):
    outcome: str  # "accepted" if anything is new, "duplicate" if all was known, or "nothing"
    entry_id: str | None  # of the first entry
    count: int
    entries: tuple[Entry, ...]
    duplicate_ids: tuple[str, ...] = ()  # those of the entries that were there already
    conflicts: tuple[Conflict, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    warnings: tuple[str, ...] = ()


def add(
    context: Context,
    identity: str | None,
    given: Draft,
    answer: str | None,
    name: ProjectName,
    *,
    is_global: bool,
) -> AddResult:
    """Save the body of `given` as it is or, if it is a conversation, what is durable in it."""
    messages = conversation_in(given.body, answer)
    if messages is None:
        text = given._replace(body=given.body.strip())
        return _add_text(editor_for(context, identity), text, name, is_global=is_global)
    _require_no_single_fields(given)
    editor = editor_for(context, identity)
    found = extract(messages, llm.configured(context.root, llm.EXTRACT))
    return _add_extracted(editor, found, given, name, is_global=is_global)


def _add_text(editor: Editor, given: Draft, name: ProjectName, *, is_global: bool) -> AddResult:
    """Save a text word for word, but for private spans. What `given` leaves open is taken from the text."""
    editor.note_private(given.body)
    said, given = given.body, given._replace(body=without_private(given.body))
    memory_type = (given.memory_type or "").strip().lower() or _type_of(given.body)
    subject = given.subject
    if not (given.memory_type or subject):
        old_type, old_subject = _inherited(editor, labels(given.supersedes))
        if memory_type in (FACT, old_type):
            memory_type, subject = old_type, old_subject
    if memory_type != FACT and not subject:
        subject = subject_of(given.body)
    draft = given._replace(
        title=given.title or title_from(given.body), body=said, memory_type=memory_type, subject=subject
    )
    return _result(_save(editor, [draft], name, is_global=is_global, is_subject_guessed=not given.subject))


def _add_extracted(
    editor: Editor, found: Extraction, given: Draft, name: ProjectName, *, is_global: bool
) -> AddResult:
    """Save each statement of a conversation as tentative, with the tags, source and person of `given`."""
    drafts = [
        given._replace(
            title=title_from(one.text),
            body=one.text,
            memory_type=one.memory_type,
            subject=one.subject,
            source=given.source or _EXTRACTED,
            confidence="tentative",
        )
        for one in found.statements
    ]
    if not drafts:
        advice = "this conversation has nothing durable; " + command("write") + " saves any text as it is"
        return _result([], found.left_out, (*found.warnings, advice))
    written = _save(editor, drafts, name, is_global=is_global, is_subject_guessed=True)
    return _result(written, found.left_out, found.warnings)


def _require_no_single_fields(given: Draft) -> None:
    if given.title or given.memory_type or given.subject or given.supersedes:
        named = joined(", ", map(option, ("title", "memory_type", "subject")))
        raise InvalidInputError(
            "a conversation gives several entries, so leave out " + named + " and " + option("supersedes")
        )


def _type_of(text: str) -> str:
    """Return "preference" or "decision" for a short text that states only that kind, else a plain fact."""
    found = sift(text) if len(text) <= LONGEST_STATEMENT else ()
    kinds = {one.memory_type for one in found if isinstance(one, Statement)} - {FACT}
    return kinds.pop() if len(kinds) == 1 else FACT


def _inherited(editor: Editor, old_ids: Sequence[str]) -> tuple[str, str | None]:
    """Return the type and subject that these entries share, so that a corrected decision stays one."""
    if not old_ids:
        return FACT, None
    try:
        olds = editor.index.read(lambda view: [view.find(old_id)[1] for old_id in old_ids], scan_files=False)
    except (AmbiguousError, NotFoundError):
        return FACT, None  # the write says what is wrong with the id
    kinds = {(old.memory_type, old.subject) for old in olds}
    return kinds.pop() if len(kinds) == 1 and olds[0].memory_type in MEMORY_TYPES else (FACT, None)


def _save(
    editor: Editor, drafts: list[Draft], name: ProjectName, *, is_global: bool, is_subject_guessed: bool
) -> list[WriteResult]:
    # All are checked first, so that a refusal leaves neither some of them nor a newly registered project.
    with editor.attempt("write", name):
        for draft in drafts:
            new_entry(draft, editor.identity, editor.now)
        project = ProjectName(named_or_current_place(editor, name, is_global=is_global).project_id)
    if is_subject_guessed:
        return [_write_beside_rivals(editor, draft, project) for draft in drafts]
    return [write(editor, draft, project) for draft in drafts]


def _write_beside_rivals(editor: Editor, draft: Draft, project: ProjectName) -> WriteResult:
    """Write a draft whose subject was guessed. If another entry has that subject, both are kept.

    A guess is no ground to refuse a text or to replace an entry. So the text gets the subject with a plus,
    which conflict detection still takes for the same one.
    """
    if draft.supersedes or not draft.subject:
        subjects = [draft.subject]
    else:
        subjects = [draft.subject + "+" * count for count in range(_MOST_PLUSES + 1)]
        subjects.append(f"{draft.subject}/{body_key(draft.body)[:8]}")
    # A subject that is inherited from a superseded entry is no guess.
    draft = draft._replace(subject_guessed=draft.subject == subject_of(draft.body))
    rivals: list[str] = []
    warned = len(editor.warnings)
    for subject in subjects:
        try:
            written = write(editor, draft._replace(subject=subject), project)
            break
        except SubjectTakenError as error:
            if subject == subjects[-1]:
                raise
            rivals += error.entry_ids
    if written.outcome == "duplicate" and not draft.supersedes:
        del editor.warnings[warned:]  # that its subject differs from our guess is no news
    elif rivals:
        old, new = " ".join(rival[:13] for rival in rivals), written.entry_id[:13]
        editor.warnings.append(
            f"{new} is saved beside {old} on the same subject, and nothing was replaced; "
            f"if only the new one holds: uams resolve {old} --keep {new}"
        )
    return replace(written, warnings=tuple(editor.warnings))


def _result(
    written: Sequence[WriteResult], left_out: tuple[LeftOut, ...] = (), warnings: tuple[str, ...] = ()
) -> AddResult:
    entries = tuple({one.entry_id: one.entry for one in written}.values())
    new_ids = {one.entry_id for one in written if one.outcome == "accepted"}
    return AddResult(
        "accepted" if new_ids else "duplicate" if entries else "nothing",
        entries[0].entry_id if entries else None,
        len(entries),
        entries,
        tuple(entry.entry_id for entry in entries if entry.entry_id not in new_ids),
        tuple(dict.fromkeys(conflict for one in written for conflict in one.conflicts)),
        left_out,
        tuple(dict.fromkeys([*warnings, *(written[-1].warnings if written else ())])),
    )
