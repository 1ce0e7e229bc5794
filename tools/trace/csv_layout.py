"""Finds a CSV's header, and what its columns mean, whatever their order, case and units."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

HEADER_LINES = 100  # The header is among this many.

# Titles without case, punctuation or unit. Of several in one file, the earlier here is taken.
_TITLES = {
    "name": ("kernelname", "name", "operation", "direction", "function"),
    "start": ("kernelstart", "starttimestamp", "begin", "start"),
    "end": ("endtimestamp", "end"),
    "duration": ("kerneldur", "duration"),
    "calls": ("calls", "instances", "numcalls"),
    "total": ("totalduration", "totaltime"),
    "stdev": ("stddev",),
    "median": ("med", "median"),
    "min": ("min", "minimum"),
    "max": ("max", "maximum"),
    "device": ("gpuid", "agentid", "device", "devid"),
    "stream": ("streamid", "strm", "queueid"),
    "queue": ("queueid", "ctx"),
    "process": ("pid", "processid"),
    "thread": ("tid", "threadid"),
    "dispatch": ("dispatchid",),
    "counter": ("countername",),
}
_UNITS = {"n": 1, "u": 10**3, "μ": 10**3, "m": 10**6, "": 10**9}
_UNIT = re.compile(r"[(\[_ ]([nuμm]?)s(?:ec)?[)\]_]?$|(?<=[nd])(n)s$|(?<=max)(n)s$")


@dataclass(frozen=True)
class Layout:
    line: int  # of the header, from 0
    delimiter: str
    titles: list[str]
    columns: dict[str, int]  # by meaning
    unit_ns: dict[str, int]
    tool: str
    on_host: bool  # Its rows are calls or ranges of host threads.

    @property
    def is_summary(self) -> bool:
        return "calls" in self.columns and "total" in self.columns


def find_layout(lines: Sequence[str]) -> Layout | None:
    """The first header that names kernels and times them, else the first that names them."""
    found = []
    for number, line in enumerate(lines[:HEADER_LINES]):
        for delimiter in ",;\t|":
            if delimiter in line and (layout := _layout(number, line, delimiter)):
                found.append(layout)
    timed = [layout for layout in found if has_times(layout)]
    on_device = [layout for layout in timed if not layout.on_host]
    return next(iter(on_device or timed or found), None)


def has_times(layout: Layout) -> bool:
    present = layout.columns.keys()
    return layout.is_summary or "duration" in present or {"start", "end"} <= present


def _layout(number: int, line: str, delimiter: str) -> Layout | None:
    try:
        titles = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return None
    places: dict[str, tuple[int, int]] = {}
    for index, title in enumerate(titles):
        text, unit = unicodedata.normalize("NFKC", title).strip().lower(), 1
        if match := _UNIT.search(text):
            text, unit = text[: match.start()], _UNITS[match[match.lastindex or 0]]
        places.setdefault(re.sub(r"[\W_]", "", text), (index, unit))
    chosen = {
        meaning: next(known for known in options if known in places)
        for meaning, options in _TITLES.items()
        if any(known in places for known in options)
    }
    if "name" not in chosen:
        return None
    nsight = places.keys() & {"instances", "numcalls", "strm", "corrid", "grdx", "kerneldur"}
    of_threads = "thread" in chosen and chosen["name"] != "kernelname" and "device" not in chosen
    return Layout(
        line=number,
        delimiter=delimiter,
        titles=[title.strip() for title in titles],
        columns={meaning: places[known][0] for meaning, known in chosen.items()},
        unit_ns={meaning: places[known][1] for meaning, known in chosen.items()},
        tool="nsys" if nsight else "rocprof",
        on_host=of_threads or chosen["name"] == "function" or chosen.get("calls") == "numcalls",
    )
