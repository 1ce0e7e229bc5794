"""Storage for millions of events: in temporary files once it outgrows a megabyte."""

import contextlib
import itertools
import tempfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from wavebench.codegen.base.errors import InputError

_PART = 1 << 17
_IN_MEMORY = 1 << 20
_REMEMBERED_BYTES = 16 << 20
_OFFSET_BITS = 40


class Scratch(contextlib.ExitStack):
    """Owns the temporary files."""

    def file(self) -> IO[bytes]:
        return self.enter_context(tempfile.SpooledTemporaryFile(_IN_MEMORY))


def _append(file: IO[bytes], data: bytes) -> int:
    try:
        offset = file.seek(0, 2)
        file.write(data)
    except OSError as error:
        folder = tempfile.gettempdir()
        raise InputError(f"cannot write in {folder}: {error.strerror}; set TMPDIR") from error
    return offset


class Table:
    """Rows go in; a column at a time comes out."""

    def __init__(self, scratch: Scratch, **columns: str) -> None:
        self._type = np.dtype(list(columns.items()))
        self._files = {name: scratch.file() for name in columns}
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def extend(self, rows: list[Any]) -> None:
        if rows:
            records = np.fromiter(rows, self._type, len(rows))
            self.extend_columns(**{name: records[name] for name in self._files})

    def extend_columns(self, **columns: np.ndarray) -> None:
        for name, file in self._files.items():
            _append(file, np.asarray(columns[name], self._type[name]).tobytes())
        self._length += len(columns[name])

    def replace(self, name: str, column: np.ndarray) -> None:
        self._files[name].seek(0)
        self._files[name].write(np.asarray(column, self._type[name]).tobytes())

    def read(self, name: str, part: slice = slice(None)) -> np.ndarray:
        start, stop, _ = part.indices(self._length)
        column = np.empty(stop - start, self._type[name])
        self._files[name].seek(start * column.itemsize)
        self._files[name].readinto(column.view(np.uint8).data)  # type: ignore[attr-defined]
        return column

    def read_at(self, name: str, indices: np.ndarray) -> np.ndarray:
        """The column's values at rising indices, without holding all of it."""
        values, done = np.empty(len(indices), self._type[name]), 0
        while done < len(indices):
            first = int(indices[done])
            stop = int(np.searchsorted(indices, indices.dtype.type(first + _PART)))
            part = self.read(name, slice(first, int(indices[stop - 1]) + 1))
            values[done:stop], done = part[indices[done:stop] - first], stop
        return values

    def parts(self) -> Iterator[slice]:
        return parts(self._length)


class Numbering(dict[Any, int]):
    """Gives each distinct key the next number. Keys that `normal` makes equal share one."""

    def __init__(self, normal: Callable[[Any], Any] = lambda key: key) -> None:
        self.items_seen: list[Any] = []
        self._normal = normal
        self._numbers: dict[Any, int] = {}

    def __missing__(self, key: Any) -> int:
        item = self._normal(key)
        number = self[key] = self._numbers.setdefault(item, len(self.items_seen))
        if number == len(self.items_seen):
            self.items_seen.append(item)
        return number

    def ranks(self) -> np.ndarray:
        """By number, each item's place in an order that does not depend on when it came."""
        return np.argsort(np.argsort([repr(item) for item in self.items_seen]))


class Texts(dict[bytes, int]):
    """Files each text away and gives a ticket for it. Equal texts often share a ticket.

    A ticket starts with a checksum, so tickets sort by content and not by order of arrival.
    """

    def __init__(self, scratch: Scratch) -> None:
        self._file = scratch.file()
        self._remembered = 0

    def __missing__(self, text: bytes) -> int:
        self._remembered += len(text) + 150
        if self._remembered > _REMEMBERED_BYTES:
            self.clear()
            self._remembered = 0
        offset = _append(self._file, len(text).to_bytes(4) + text)
        ticket = self[text] = zlib.crc32(text) >> 9 << _OFFSET_BITS | offset
        return ticket

    def text(self, ticket: int) -> bytes:
        self._file.seek(ticket % (1 << _OFFSET_BITS))
        return self._file.read(int.from_bytes(self._file.read(4)))


def parts(length: int) -> Iterator[slice]:
    """Slices that are small enough to compute on."""
    return (slice(start, min(start + _PART, length)) for start in range(0, length, _PART))


def runs(ordered: np.ndarray) -> Iterator[tuple[int, slice]]:
    """Each value of a sorted array, and where it lies."""
    if len(ordered):
        edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(ordered)]
        for start, stop in itertools.pairwise(edges):
            yield int(ordered[start]), slice(start, stop)


def groups(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each key that is not negative, and the indices that hold it, rising."""
    # A counting sort, part by part, which holds little but its result.
    counts = np.zeros(int(keys.max(initial=-1)) + 1, np.int64)
    for part in parts(len(keys)):
        np.add.at(counts, keys[part][keys[part] >= 0], 1)
    order, free = np.empty(counts.sum(), np.int32), np.cumsum(counts) - counts
    for part in parts(len(keys)):
        own = np.argsort(keys[part], kind="stable")[np.count_nonzero(keys[part] < 0) :]
        ordered = keys[part][own]
        rank = np.arange(len(own)) - np.searchsorted(ordered, ordered)
        order[free[ordered] + rank] = own + part.start
        np.add.at(free, ordered, 1)
    return ((int(k), order[free[k] - counts[k] : free[k]]) for k in np.flatnonzero(counts))
