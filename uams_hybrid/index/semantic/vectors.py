"""The chunks of text that stand for a memory, and their vectors: cached on disk, and compared in memory."""

from __future__ import annotations

import hashlib
import json
import math
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uams_hybrid.entry import has_own_title
from uams_hybrid.index.catalog import IN_LIST, Catalog
from uams_hybrid.index.database import journal_mode
from uams_hybrid.index.postings import is_wide
from uams_hybrid.index.semantic.calibration import Calibration, unit
from uams_hybrid.index.semantic.encoders import Vectors
from uams_hybrid.index.semantic.models import Embedder
from uams_hybrid.store.places import Place
from uams_hybrid.text.fences import code_blocks
from uams_hybrid.text.sentences import CHUNK_BYTES, Span, chunks

_CHUNK = np.dtype(
    [("row", "i8"), ("partition", "i4"), ("key", "i8"), ("start", "i8"), ("end", "i8"), ("is_wide", "?")]
)
_TITLE_BYTES = 200  # the model reads only so much, and must get to the chunk itself
_TURN_CHUNK_BYTES = 1000
_OPENING_CHUNKS = 2
_LEAST_LETTERS = 0.6  # as a share of all characters; logs are full of digits and marks
_FEWEST_LETTERS = 20
_UNUSED_VECTORS_KEPT = 1000
_EXACT_UP_TO = 10_000
_CELL = 1000
_BLOCK = 512
_SAMPLE = 2000
# A few memories tell little of how vectors spread, so the model's calibration counts as this many more.
_PRIOR_COUNT = 10

Mask = NDArray[np.bool_]
Found = tuple[int, float, float, int, int]  # a row, and the fields of `client.Near`
Cosines = Callable[[Vectors], Vectors]  # of a query, with each of some vectors


class Chunk(NamedTuple):
    row: int
    partition_key: str
    key: int  # a hash of the text
    start: int
    end: int
    text: str


class VectorCache:
    """Vectors on disk, by model and text: only changed text is embedded again, and models never mix."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.embedded = 0  # texts that went through the model since this was last reset
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._open()
        except sqlite3.DatabaseError:
            self._start_over()

    def close(self) -> None:
        self._db.close()

    def vectors(self, embedder: Embedder, texts: list[str], most_bytes: float = math.inf) -> Vectors:
        """Return the vector of each text, embedding those that are new to this model.

        Once the new ones have passed `most_bytes`, the rest are left out.
        """
        try:
            return self._vectors(embedder, texts, most_bytes)
        except sqlite3.DatabaseError:
            self._start_over()
            return self._vectors(embedder, texts, most_bytes)

    def has_other_model(self, identity: str = "") -> bool:
        with suppress(sqlite3.DatabaseError):
            other = "SELECT 1 FROM vectors WHERE model < ?1 OR model > ?1 LIMIT 1"
            return bool(self._db.execute(other, (identity,)).fetchone())
        return False

    def copy_from(self, other: Path, keys: Collection[int]) -> None:
        self._db.execute("ATTACH ? AS other", (str(other),))
        with self._db:
            copying = f"INSERT INTO vectors SELECT * FROM other.vectors WHERE key {IN_LIST}"
            self._db.execute(copying, (json.dumps(list(keys)),))

    def prune(self, embedder: Embedder, in_use: Collection[int]) -> None:
        """Forget this model's unused vectors once they outnumber the used ones."""
        count = self._db.execute("SELECT count(*) FROM vectors WHERE model = ?", (embedder.identity,))
        if count.fetchone()[0] > 2 * len(in_use) + _UNUSED_VECTORS_KEPT:
            with self._db:
                self._db.execute(
                    f"DELETE FROM vectors WHERE model = ? AND key NOT {IN_LIST}",
                    (embedder.identity, json.dumps(list(in_use))),
                )

    def _vectors(self, embedder: Embedder, texts: list[str], most_bytes: float) -> Vectors:
        keys = [_text_key(text) for text in texts]
        found = dict(
            self._db.execute(
                f"SELECT key, vector FROM vectors WHERE model = ? AND key {IN_LIST}",
                (embedder.identity, json.dumps(keys)),
            )
        )
        new: dict[int, str] = {}
        for at, (key, text) in enumerate(zip(keys, texts, strict=True)):
            if key not in found and key not in new:
                if most_bytes <= 0:
                    keys = keys[:at]
                    break
                new[key], most_bytes = text, most_bytes - len(text.encode())
        if new:
            made = embedder.passages(list(new.values())).astype("<f4")
            found |= {key: vector.tobytes() for key, vector in zip(new, made, strict=True)}
            with self._db:
                rows = [(embedder.identity, key, found[key]) for key in new]
                self._db.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            self.embedded += len(new)
        return np.stack([np.frombuffer(found[key], "<f4") for key in keys])

    def _open(self) -> None:
        self._db = sqlite3.connect(self.path, timeout=30)
        self._db.executescript(
            f"PRAGMA journal_mode = {journal_mode(self.path.parent)}; PRAGMA synchronous = NORMAL; "
            "CREATE TABLE IF NOT EXISTS vectors (model TEXT, key INTEGER, vector BLOB, UNIQUE (model, key))"
        )

    def _start_over(self) -> None:
        self._db.close()
        for file in self.path.parent.glob(f"{self.path.name}*"):
            file.unlink()
        self._open()


class VectorTable:
    """The vectors of one catalog, in memory. Each memory has one or more chunks, which lie together."""

    def __init__(self) -> None:
        self.partitions: list[str] = []  # their keys; a chunk holds a position in this list
        self._chunks = np.empty(0, _CHUNK)
        self._vectors: Vectors = np.empty((0, 0), np.float32)
        self._count = 0

    @property
    def chunks(self) -> NDArray[np.void]:
        return self._chunks[: self._count]

    @property
    def vectors(self) -> Vectors:
        return self._vectors[: self._count]

    def add(self, chunks: list[Chunk], vectors: Vectors) -> None:
        self.partitions += {chunk.partition_key for chunk in chunks}.difference(self.partitions)
        end = self._count + len(chunks)
        if end > len(self._chunks):
            # Extra room, so that one new memory does not copy all the others.
            capacity = end + end // 2
            grown = np.empty((capacity, vectors.shape[1]), np.float32)
            grown[: self._count] = self.vectors.reshape(self._count, vectors.shape[1])
            self._chunks, self._vectors = np.resize(self.chunks, capacity), grown
        self._chunks[self._count : end] = [
            (
                chunk.row,
                self.partitions.index(chunk.partition_key),
                chunk.key,
                chunk.start,
                chunk.end,
                is_wide(chunk.text),
            )
            for chunk in chunks
        ]
        self._vectors[self._count : end] = vectors
        self._count = end

    def remove(self, rows: set[int]) -> None:
        if rows:
            kept = ~np.isin(self.chunks["row"], list(rows))
            self._chunks, self._vectors, self._count = self.chunks[kept], self.vectors[kept], int(kept.sum())

    def selected(self, partitions: list[str] | None, hidden: list[int], only: list[int] | None) -> Mask:
        """Return which chunks belong to a `Selection`."""
        mask = ~np.isin(self.chunks["row"], hidden)
        if partitions is not None:
            numbers = [number for number, key in enumerate(self.partitions) if key in partitions]
            mask &= np.isin(self.chunks["partition"], numbers)
        if only is not None:
            mask &= np.isin(self.chunks["row"], only)
        return mask

    def sample(self, mask: Mask) -> Mask:
        """Return some thousands of the chunks in `mask`, chosen by their text alone."""
        stride = int(mask.sum()) // _SAMPLE + 1
        return np.where(self.chunks["key"] % stride, False, mask)

    def closest(self, cosines_of: Cosines, mask: Mask) -> tuple[NDArray[np.intp], Vectors]:
        """Return the position of the closest chunk of each memory in `mask`, and its cosine."""
        positions = np.flatnonzero(mask)
        if not len(positions):
            return positions, np.empty(0, np.float32)
        is_most = len(positions) > self._count // 4
        cosines = cosines_of(self.vectors)[positions] if is_most else cosines_of(self.vectors[positions])
        rows = self.chunks["row"][positions]
        is_first = np.diff(rows, prepend=-1) != 0
        best = np.maximum.reduceat(cosines, np.flatnonzero(is_first))
        winners = np.flatnonzero(cosines == best[np.cumsum(is_first) - 1])
        winners = winners[np.diff(rows[winners], prepend=-1) != 0]
        return positions[winners], cosines[winners]

    def in_context(self, positions: NDArray[np.intp]) -> Vectors:
        """Return the vector of each of these chunks taken together with those around it in its memory."""
        rows = self.chunks["row"]
        total = self.vectors[positions]
        for offset in (-2, -1, 1, 2):
            others = (positions + offset).clip(0, self._count - 1)
            belongs = (others == positions + offset) & (rows[others] == rows[positions])
            total[belongs] += self.vectors[others[belongs]]
        return unit(total)


class Comparison:
    """One query against the selected chunks.

    All that a store holds has something in common, such as its project or its speakers, and that tells
    no memory from another. So cosines are taken from the store's centre.
    """

    def __init__(self, table: VectorTable, query: Vectors, selected: Mask, calibration: Calibration) -> None:
        self._table, self._query, self._calibration = table, query, calibration
        sample = table.sample(selected)
        total = table.vectors[sample].sum(axis=0, dtype=np.float64)
        centre = (total + _PRIOR_COUNT * np.array(calibration.centre)) / (sample.sum() + _PRIOR_COUNT)
        self._centre = centre.astype(np.float32)
        positions, cosines = table.closest(self._centred_cosines, sample)
        # A model finds texts in the query's own script closer, whatever they say.
        scripts = table.chunks["is_wide"][positions]
        usual = cosines.sum() / (len(cosines) + _PRIOR_COUNT)
        groups = (cosines[~scripts], cosines[scripts])
        self._means = np.array(
            [(one.sum() + _PRIOR_COUNT * usual) / (len(one) + _PRIOR_COUNT) for one in groups]
        )
        squares = ((cosines - self._means[scripts.astype(int)]) ** 2).sum()
        self._spread = np.sqrt(
            (squares + _PRIOR_COUNT * calibration.spread**2) / (len(cosines) + _PRIOR_COUNT)
        )

    def nearest(self, mask: Mask, limit: int, also: list[int]) -> list[Found]:
        """Return the `limit` nearest memories in `mask`, and those of `also`."""
        table = self._table
        positions, cosines = table.closest(self._centred_cosines, mask)
        chunks = table.chunks[positions]
        means = self._means[chunks["is_wide"].astype(int)]
        wanted = np.isin(chunks["row"], also)
        wanted[np.argsort(means - cosines, kind="stable")[:limit]] = True
        # A chunk can be close by accident; the text around it says whether the topic is right.
        own, around = table.vectors[positions[wanted]], table.in_context(positions[wanted])
        deviations = ((cosines[wanted] + self._centred_cosines(around)) / 2 - means[wanted]) / self._spread
        closeness = self._calibration.closeness(_dots(own + around, self._query) / 2)
        rows, starts, ends = (chunks[name][wanted].tolist() for name in ("row", "start", "end"))
        return list(zip(rows, deviations.tolist(), closeness.tolist(), starts, ends, strict=True))

    def _centred_cosines(self, vectors: Vectors) -> Vectors:
        """The vectors have length 1, so this needs no centred copy of them."""
        centre, query = self._centre, self._query - self._centre
        lengths = np.sqrt((1 - 2 * _dots(vectors, centre) + centre @ centre).clip(1e-6))
        cosines: Vectors = (_dots(vectors, query) - centre @ query) / lengths
        return cosines / max(float(np.linalg.norm(query)), 1e-3)


def chunks_of(catalog: Catalog, rows: list[int]) -> list[Chunk]:
    """Return the chunks to embed for `rows`; those of one memory lie together.

    A further vector for each memory's opening gained too little for what it costs.
    """
    made = []
    entries = catalog.entries(rows)
    for row in filter(entries.__contains__, rows):
        entry = entries[row]
        partition_key = Place(entry.layer, entry.project_id).partition_key
        title = entry.title.encode()[:_TITLE_BYTES].decode(errors="ignore")
        heading = f"{title}\n" if has_own_title(entry) else ""
        for (start, end), part in _of_turn(entry.body) if entry.session else _parts(entry.body, CHUNK_BYTES):
            made.append(Chunk(row, partition_key, _text_key(heading + part), start, end, heading + part))
    return made


def _parts(body: str, limit: int) -> list[tuple[Span, str]]:
    return [(span, body[slice(*span)]) for span in chunks(body, limit)]


def _of_turn(body: str) -> list[tuple[Span, str]]:
    """Of a long turn keep the prose at its start and its end. Keywords find its code and logs better."""
    if len(parts := _parts(body, _TURN_CHUNK_BYTES)) == 1:
        return parts
    pieces: list[str] = []
    end = 0
    for block in code_blocks(body):
        pieces += body[end : block.start], " " * (block.end - block.start)
        end = block.end
    without_code = "".join(pieces) + body[end:]

    def prose(spans: Iterable[Span]) -> Iterator[tuple[Span, str]]:
        texts = ((span, " ".join(without_code[slice(*span)].split())) for span in spans)
        return ((span, text) for span, text in texts if _is_prose(text))

    unread = (span for span, _ in parts)
    opening = list(islice(prose(unread), _OPENING_CHUNKS))
    return [*opening, *islice(prose(reversed(list(unread))), 1)] or parts[:1]


def _is_prose(text: str) -> bool:
    return sum(map(str.isalpha, text)) > max(_LEAST_LETTERS * len(text), _FEWEST_LETTERS)


def neighbours(table: VectorTable, rows: list[int], each: int, least: float) -> list[tuple[int, int, float]]:
    """Return (row, row, cosine) for each of `rows` and its `each` nearest, if the cosine reaches `least`."""
    chosen = np.flatnonzero(np.isin(table.chunks["row"], rows))
    # By the key of the text, so that the order in which memories were embedded does not matter.
    chosen = chosen[np.argsort(table.chunks["key"][chosen], kind="stable")]
    owners, vectors = table.chunks["row"][chosen], table.vectors[chosen]
    best: dict[tuple[int, int], float] = {}
    for cell in _cells(vectors):
        members = vectors[cell].T
        for start in range(0, len(cell), _BLOCK):
            block = cell[start : start + _BLOCK]
            cosines = vectors[block] @ members
            cosines[owners[block, None] == owners[cell]] = -1
            for _ in range(each):
                nearest = np.arange(len(block)), cosines.argmax(axis=1)
                found = (owners[block], owners[cell[nearest[1]]], cosines[nearest])
                for a, b, cosine in zip(*(column.tolist() for column in found), strict=True):
                    if cosine >= best.get(pair := (min(a, b), max(a, b)), least):
                        best[pair] = cosine
                cosines[nearest] = -1
    return [(a, b, cosine) for (a, b), cosine in best.items()]


def _cells(vectors: Vectors) -> Iterator[NDArray[np.intp]]:
    """Yield groups to search within. In a large store each vector joins the two nearest of a few others."""
    if len(vectors) <= _EXACT_UP_TO:
        yield np.arange(len(vectors))
        return
    homes = np.argpartition(-(vectors @ vectors[::_CELL].T), 2, axis=1)[:, :2]
    for home in np.unique(homes):
        yield np.flatnonzero((homes == home).any(axis=1))


def _text_key(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], signed=True)


def _dots(vectors: Vectors, other: Vectors) -> Any:
    """Unlike `@`, this rounds alike whichever other vectors the table holds, and so gives nothing away."""
    return np.einsum("ij,j", vectors, other).astype(np.float64)
