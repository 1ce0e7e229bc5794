"""Reads the CSV files of rocprof v1 to v3 and Nsight Systems: single calls, or a summary."""

import csv
import itertools
import math
import re
from decimal import Decimal
from typing import Any

from wavebench.tools.trace import csv_numbers
from wavebench.tools.trace.csv_layout import HEADER_LINES, find_layout, has_times
from wavebench.tools.trace.csv_rows import SUM, Lines, Rows
from wavebench.tools.trace.json_value import MAX_BYTES
from wavebench.tools.trace.recording import Recording, Total
from wavebench.tools.trace.source import CutOff, NoKernels, Source

_BATCH = 4096
_SPREADSHEET_DIGITS = 15
_HOST_CALL = re.compile(
    r"(__)?(hip|cuda|cu|roctx|nccl)[A-Z][A-Za-z0-9]*(_v\d+|_pt[sd]\w|_spt)?|hsa_\w+"
    r"|[A-Z_]+_API(_EXT)?|KERNEL_DISPATCH|MEMORY_(COPY|ALLOCATION)|SCRATCH_MEMORY"
)
_HOST = "holds times of host API calls or ranges, not of GPU kernels"
_ROUNDED = "a spreadsheet rounded the timestamps"
_USE_ORIGINAL = "so the durations are lost; use the profiler's own file"


def read_csv(source: Source, recording: Recording) -> None:
    lines = Lines(source)
    head = list(itertools.islice(lines.texts, 2 * HEADER_LINES))
    layout = find_layout(head)
    if layout is None:
        raise NoKernels(
            f"{source.path}: not a trace: it is not JSON, and none of its first {HEADER_LINES} "
            "lines is a rocprof or Nsight Systems header, with a column of kernel names"
        )
    if not has_times(layout):
        raise NoKernels(
            f"{source.path}:{layout.line + 1}: no GPU kernel times: the header has no duration, "
            "no start and end, and no calls and total time"
        )
    if layout.on_host:
        raise NoKernels(f"{source.path}: {_HOST}")
    recording.format = f"{layout.tool} {'summary ' * layout.is_summary}csv"
    backend, timer = ("cuda", "cupti") if layout.tool == "nsys" else ("rocm", "rocprof")
    recording.runtime = {"backend": backend, "timer": timer}
    body = head[layout.line + 1 :]
    limit = csv.field_size_limit(MAX_BYTES)
    try:
        _Reader(Rows(lines, layout, body), recording, body).read()
    finally:
        csv.field_size_limit(limit)


def _is_sum(total: Total, totals: list[Total]) -> bool:
    """A row of totals that someone added, and not a kernel of that name."""
    if not SUM.fullmatch(total.name) or 2 * total.calls != sum(each.calls for each in totals):
        return False
    return math.isclose(2 * total.total_us, sum(each.total_us for each in totals), rel_tol=1e-4)


class _Reader:
    def __init__(self, rows: Rows, recording: Recording, sample: list[str]) -> None:
        layout = rows.layout
        self.rows, self.recording = rows, recording
        self.layout, self.columns = layout, layout.columns
        cells = csv.reader((line[:4096].rstrip() for line in sample), delimiter=layout.delimiter)
        shown = csv_numbers.decimal_mark(itertools.chain.from_iterable(cells))
        self.mark = shown or ("." if layout.delimiter == "," else None)
        meanings = ("device", "stream", "process", "queue")
        self.place_columns = [self.columns[each] for each in meanings if each in self.columns]
        self.lanes: dict[tuple[str, ...], int] = {}
        self.dispatches: set[tuple[int, str]] = set()
        self.full_stamps, self.padded_stamps, self.padding = False, 0, 0

    def read(self) -> None:
        calls: list[Any] = []
        try:
            for cells in self.rows:
                if self.layout.is_summary:
                    self.recording.totals.append(self._total(cells))
                elif call := self._call(cells):
                    calls.append(call)
                    if len(calls) == _BATCH:
                        self.recording.activities.extend(calls)
                        calls.clear()
        except CutOff:
            self._finish(calls)
            raise
        self._finish(calls)

    def _finish(self, calls: list[Any]) -> None:
        recording = self.recording
        recording.activities.extend(calls)
        recording.totals = [t for t in recording.totals if not _is_sum(t, recording.totals)]
        names = [total.name for total in recording.totals]
        names += [name for name, _ in recording.names.items_seen]
        if names and all(map(_HOST_CALL.fullmatch, names)):
            raise NoKernels(f"{self.recording.path}: {_HOST}")
        if not self.full_stamps and self.padded_stamps * self.padding >= 2:
            cause = f"{_ROUNDED} to {_SPREADSHEET_DIGITS} digits"
            if self.padding > 1:
                raise NoKernels(f"{self.recording.path}: {cause}, {_USE_ORIGINAL}")
            recording.warnings.append(f"if {cause}, as it seems, durations are off by up to 10 ns")

    def _call(self, cells: list[str]) -> tuple[Any, ...] | None:
        columns = self.columns
        place = tuple([cells[index] for index in self.place_columns])
        if (lane := self.lanes.get(place)) is None:
            lane = self.lanes[place] = self._lane(cells)
        if "counter" in columns and "dispatch" in columns:  # a row for each counter of a dispatch
            dispatch = lane, cells[columns["dispatch"]]
            if dispatch in self.dispatches:
                return None
            self.dispatches.add(dispatch)
        if "duration" in columns:
            start = self._nanoseconds(cells, "start") if "start" in columns else None
            duration = self._measure(cells, "duration")
        else:
            start, end = self._nanoseconds(cells, "start"), self._nanoseconds(cells, "end")
            if start is None or end is None:
                stamp = cells[columns["start" if start is None else "end"]].strip()
                where = f"{self.recording.path}:{self.rows.line}"
                raise NoKernels(f"{where}: {_ROUNDED} ({stamp}), {_USE_ORIGINAL}")
            duration = float(end - start) / 1000
            if not self.full_stamps and start:
                self._note_digits(int(start), int(end))
        name = self.recording.names[cells[columns["name"]].strip(), "kernel"]
        return name, lane, math.nan if start is None else float(start) / 1000, duration, -1, -1

    def _note_digits(self, start: int, end: int) -> None:
        """A spreadsheet keeps 15 digits, and writes zeros for the rest."""
        self.padding = max(self.padding, len(str(end)) - _SPREADSHEET_DIGITS)
        self.padded_stamps += 1
        self.full_stamps = not self.padding or any(t % 10**self.padding for t in (start, end))

    def _lane(self, cells: list[str]) -> int:
        device, stream, process, queue = (
            cells[self.columns[meaning]].strip() or None if meaning in self.columns else None
            for meaning in ("device", "stream", "process", "queue")
        )
        if device and (named := re.fullmatch(r"(.+) \((\d+)\)", device)):
            device = named[2]
            self.recording.devices[device] = {"device": named[1]}
        return self.recording.lanes[
            device and device.removeprefix("Agent "), stream, process, queue
        ]

    def _total(self, cells: list[str]) -> Total:
        calls, total = self._number(cells, "calls"), self._measure(cells, "total")
        if calls < 1 or calls != int(calls) or total < 0:
            raise self.rows.error(f"{calls} calls that take {total} µs are not possible")
        stdev, median, least, most = (
            self._measure(cells, meaning)
            if meaning in self.columns and cells[self.columns[meaning]].strip()
            else None
            for meaning in ("stdev", "median", "min", "max")
        )
        name = cells[self.columns["name"]].strip()
        return Total(name, int(calls), total, stdev, median, least, most)

    def _measure(self, cells: list[str], meaning: str) -> float:
        """In microseconds."""
        if (nanoseconds := self._nanoseconds(cells, meaning)) is None:
            nanoseconds = self._number(cells, meaning) * self.layout.unit_ns[meaning]
            warning = f"{self.layout.titles[self.columns[meaning]]} has rounded values"
            if warning not in self.recording.warnings:
                self.recording.warnings.append(warning)
        return float(nanoseconds) / 1000

    def _nanoseconds(self, cells: list[str], meaning: str) -> int | Decimal | None:
        """None if the cell is rounded."""
        cell, unit = cells[self.columns[meaning]], self.layout.unit_ns[meaning]
        if cell.isdecimal() and len(cell) < 21:
            return int(cell) * unit
        number = self._number(cells, meaning)
        return None if csv_numbers.is_rounded(number) else number * unit

    def _number(self, cells: list[str], meaning: str) -> Decimal:
        whole = self.layout.unit_ns[meaning] == 1 and meaning not in ("stdev", "median")
        try:
            return csv_numbers.parse(cells[self.columns[meaning]], self.mark, whole)
        except csv_numbers.NotANumber as error:
            raise self.rows.error(f"{self.layout.titles[self.columns[meaning]]}: {error}") from None
