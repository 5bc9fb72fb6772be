"""What a hard delete erases beyond a memory's own file: its words in turns, digests, backups and indexes."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from uams_hybrid import config
from uams_hybrid.changes.editor import Editor, digests_without, save_digests
from uams_hybrid.entry import Entry, match_key
from uams_hybrid.index.queries import changes as queries
from uams_hybrid.index.semantic.erasure import erase_from_server, erase_unused_vectors
from uams_hybrid.index.view import View
from uams_hybrid.store import code_verdicts, digests, files, frontmatter, scan, trash
from uams_hybrid.store.conversations import ERASED, UNREAD
from uams_hybrid.store.entries import OpenFile, entries_in, parse_file
from uams_hybrid.store.files import read_json
from uams_hybrid.store.places import TOP_FOLDERS
from uams_hybrid.store.root import kit_index_files
from uams_hybrid.store.trash import ErasedSentences
from uams_hybrid.text import similarity
from uams_hybrid.vocabulary import CAPTURED, NEVER

MOST_SENTENCES = 40  # of one memory that are looked for elsewhere

_SHORTEST_WHOLE, _SHORTEST_PART = 8, 25  # bytes; less is said too often to be this memory's
_LONGEST_SPEAKER = 12  # characters, with the ": " after the name
_SOUGHT_IN_STRAYS = 200
_NAMED_IN_WARNING = 10
_BACKUP = r"(?:{name}(?:~|\.~\d+~|\.bak|\.orig)|{stem}\.bak|#{name}#)"
_OURS = (".git", ".locks")


def sentences_of(entry: Entry) -> list[str]:
    """Return a memory's sentences. A turn's are without the role or name of whoever spoke."""
    has_speaker = entry.is_chatter and ": " in entry.body[:_LONGEST_SPEAKER]
    return similarity.sentences(entry.body.partition(": ")[2] if has_speaker else entry.body)


def distinctive_sentences(entry: Entry) -> list[str]:
    """Return the sentences that are long enough to be taken for this memory's wherever they stand."""
    sentences = sentences_of(entry)[:MOST_SENTENCES]
    shortest = _SHORTEST_WHOLE if len(sentences) == 1 else _SHORTEST_PART
    return [text for text in sentences if len(text.encode()) >= shortest]


def pattern_for(sentences: Sequence[str]) -> re.Pattern[str] | None:
    """Return a pattern that matches any of these sentences, however they are spaced; None for none."""
    either = "|".join(r"\s+".join(map(re.escape, text.split())) for text in sentences)
    return re.compile(f"(?<![a-z0-9])(?:{either})(?![a-z0-9])", re.I) if sentences else None


def redacted_turn(file: OpenFile, entry_id: str, body: str) -> str:
    """Return a turn with this body, marked so that it is never handed to an agent."""
    # A title of its own is the start of the old text.
    return file.edited_turn(entry_id, {"inject": NEVER, "title": None, UNREAD: None}, body)


def without_erased(path: str, data: bytes, erased: ErasedSentences, ids: Container[str]) -> bytes:
    """Return an imported conversation in which the turns with these ids lack what was erased since."""
    file, turns = OpenFile(path, data), {}
    for turn in entries_in(path, data) if file.turns else ():
        said = sentences_of(turn) if turn.entry_id in ids and turn.is_chatter else []
        if words := pattern_for([text for text in said if erased.was_erased(text, turn.created_at)]):
            turns[turn.entry_id] = redacted_turn(file, turn.entry_id, words.sub(ERASED, turn.body))
    return file.with_turns(turns) if turns else data


def keep_words_away(editor: Editor, erased: Iterable[Entry]) -> None:
    """Keep the words of saved memories from returning with an import, a restored turn or a waiting one."""
    sentences = [text for entry in erased if not entry.is_chatter for text in distinctive_sentences(entry)]
    if (words := pattern_for(sentences)) is None:
        return
    root = editor.root.path
    ErasedSentences(root).add(sentences, editor.now)
    for path in filter(trash.has_remains, root.glob("trash/**/*.deleted")):
        file = trash.opened_remains(path.relative_to(root).as_posix(), OpenFile.read(root, path).data)
        for entry_id, turn in file.turns.items():
            if words.search(turn.body):
                edited = redacted_turn(file, entry_id, words.sub(ERASED, turn.body))
                editor.save({path: edited.encode(errors="surrogateescape")})
    for path in config.outbox_folder().glob("*/*.json"):
        parcel = read_json(path)
        if parcel.get("root", str(root)) != str(root):
            continue
        if turns := [turn for turn in parcel.get("turns", ()) if words.search(turn["text"])]:
            for turn in turns:
                turn["text"] = words.sub(ERASED, turn["text"])
            files.write_file(path, json.dumps(parcel).encode())


def remove_emptied_conversations(editor: Editor, paths: Collection[str]) -> None:
    """Remove files that hold only the gaps of erased turns, since their names tell of the conversation."""

    def is_emptied(file: OpenFile) -> bool:
        # A captured session's name tells nothing, and its file keeps the transcript from being imported.
        if file.field("source") == CAPTURED:
            return False
        if not file.turns or parse_file(file.path, file.data, editor.now).memories:
            return False
        return not any(map(trash.can_restore, editor.read(queries.with_ids, file.turns, with_trash=True)))

    root = editor.root.path
    opened = [OpenFile.read(root, path) for path in paths if (root / path).exists()]
    files.remove([root / file.path for file in opened if is_emptied(file)])


def erase_derived(editor: Editor) -> None:
    """Replace or remove every index, cache and temporary file that may still hold erased text."""
    root, index = editor.root, editor.index
    with root.changing():
        files.remove([*files.leftovers(root.path), *kit_index_files(root.path)])
    # These are the repository's words, but the erased text may have named the same.
    shutil.rmtree(index.folder / code_verdicts.FOLDER, ignore_errors=True)
    is_gone = index.compact()
    catalog_path = editor.read(lambda view: view.catalog.path)
    erase_unused_vectors(index.home, catalog_path)
    if not is_gone:
        editor.warnings.append(
            f"an old index in {index.folder} cannot be removed and may still hold the text; "
            "close the program that has it open, then run `uams index --rebuild`"
        )
    editor.warnings += erase_from_server(root, catalog_path)
    cache = config.user_cache_folder()
    for folder in {cache / "roots" / root.key, cache / "eval"} - {index.home}:
        shutil.rmtree(folder, ignore_errors=True)


def erase_stray_copies(editor: Editor, erased: Sequence[Entry], paths: Mapping[str, str | None]) -> None:
    """Remove the backups of erased notes, and name any other file that has their words.

    `paths` says where each memory lay, by its id.
    """
    root, named = editor.root.path, []
    sentences = {entry.entry_id: [text.encode() for text in distinctive_sentences(entry)] for entry in erased}
    sought = [text for own in sentences.values() for text in own][:_SOUGHT_IN_STRAYS]
    # The backup of a conversation holds other turns too, and may be their only copy.
    notes = [
        (entry, path) for entry in erased if entry.session is None and (path := paths.get(entry.entry_id))
    ]
    for stray in unindexed_files(root) if erased else ():
        if _is_in_our_trash(root, stray):
            continue
        data = (
            b"" if (root / stray).is_symlink() else files.read_if_regular(root / stray, scan.MAX_FILE_BYTES)
        )
        note = next(
            (one for one, path in notes if Path(path).stem in stray and is_backup_of(stray, path)),
            None,
        )
        if note and any(text in data for text in (note.entry_id.encode(), *sentences[note.entry_id])):
            files.remove([root / stray])
        elif note or any(text in data for text in sought):
            named.append(stray)
    if named:
        more = f" and {len(named) - _NAMED_IN_WARNING} more" if len(named) > _NAMED_IN_WARNING else ""
        editor.warnings.append(
            "other programs' files may still hold the text; look at them, and remove them yourself: "
            + ", ".join(sorted(named)[:_NAMED_IN_WARNING])
            + more
        )


def _is_in_our_trash(root: Path, path: str) -> bool:
    return path.startswith("kb/.trash/") or (
        path.endswith(".deleted") and (root / path).with_suffix(".md").exists()
    )


def is_backup_of(candidate: str, path: str) -> bool:
    (folder, name), (other_folder, other_name) = os.path.split(path), os.path.split(candidate)
    pattern = _BACKUP.format(name=re.escape(name), stem=re.escape(name.rpartition(".")[0]))
    return folder == other_folder and bool(re.fullmatch(pattern, other_name))


def unindexed_files(root: Path) -> Iterator[str]:
    """Yield the files among the memories that are none, and those in other programs' hidden folders."""
    hidden = [name for name in os.listdir(root) if name[0] == "." and name not in _OURS]
    for top in (*TOP_FOLDERS, *hidden):
        for folder, _, names in os.walk(root / top):
            inside = Path(folder).relative_to(root).as_posix()
            for name in names:
                path = f"{inside}/{name}"
                if "/." in f"/{path}" or not name.lower().endswith((".md", ".markdown")):
                    yield path


def erase_from_digests(editor: Editor, erased: Collection[str], bodies: list[str]) -> None:
    """Remove the lines that summarize the memories with these ids and bodies."""

    def rewritten(view: View) -> dict[str, str | None]:
        # A line may still name the id that a note had before it was renamed, so those go by their text.
        orphans = queries.orphaned_digest_lines(view)
        repeats = similarity.repeating(bodies if orphans else ())
        ids = {*erased, *(one for one, text in orphans if any(map(repeats, similarity.sentences(text))))}
        paths = queries.digest_paths(view, "entry_id", ids)
        texts = digests_without(editor.root, paths, lambda line: line.entry_id in ids)
        return {path: text and _without_orphaned_topic(view, text) for path, text in texts.items()}

    save_digests(editor, editor.read(rewritten))


def _without_orphaned_topic(view: View, text: str) -> str:
    """Blank a digest's topic if it came from the erased memories alone."""
    digest = digests.parse(text)
    if digest is None:
        return text
    records = queries.records_of(view, [line.entry_id for line in digest.lines])
    is_shared = any(match_key(digest.topic) in match_key(record) for record in records)
    return text if is_shared else frontmatter.update(text, {"topic": ""})
