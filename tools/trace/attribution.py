"""Which op launched each kernel, and under which annotation.

A kernel's correlation id names the runtime call that launched it, and its external id names an op.
The two are counted apart, so one is never looked up as the other.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from wavebench.tools.trace.recording import ANY_THREAD, Recording
from wavebench.tools.trace.spans import Lookup, Spans, take
from wavebench.tools.trace.tables import Numbering, Table, parts

Labels = tuple[np.ndarray, list[Any]]  # for each activity an index, or -1, into a list
Search = Callable[[np.ndarray, np.ndarray], np.ndarray]  # by threads and times

_OF_LAUNCHES = ("start", "duration", "external", "thread")


class _Named(msgspec.Struct, array_like=True):
    name: str


class Attribution:
    def __init__(self, recording: Recording) -> None:
        self.recording, ops = recording, recording.ops
        self.op = np.broadcast_to(np.int32(-1), len(recording.activities))  # the innermost
        # For each activity: where and when it was launched, and the id that names its op.
        self._origins = Table(recording.scratch, thread="i4", time="f8", external="i8")
        if len(ops) or len(recording.annotations):
            self._join_launches()
        rows = self._ops_in_use() if len(ops) else np.empty(0, np.int32)
        self._spans = Spans(ops, rows, "external", "text")
        if len(rows):
            by_id = Lookup(self._spans.column("external"), self._op_ties)
            self.op = self._in_parts(lambda part: self._find_ops(part, by_id))

    def op_labels(self, shapes: bool) -> Labels:
        """Each activity's op, as the JSON of its name and, with `shapes`, its dims and types."""
        if not len(self._tickets):
            return self.op, []
        labels = Numbering()

        def label(part: slice) -> np.ndarray:
            tickets, places = np.unique(take(self._tickets, self.op[part]), return_inverse=True)
            numbers = [
                -1 if t < 0 else labels[msgspec.json.encode(self.inputs(t)[: 3 if shapes else 1])]
                for t in tickets.tolist()
            ]
            return np.array(numbers, np.int32)[places]

        return self._in_parts(label), labels.items_seen

    def annotation_labels(self, wanted: Callable[[str], bool]) -> Labels:
        """Each activity's innermost annotation among those wanted."""
        recording, labels = self.recording, Numbering()
        threads = recording.threads

        def search(table: Table, regroup: np.ndarray | None = None) -> Search:
            tickets, places = np.unique(table.read("text"), return_inverse=True)
            texts = (recording.texts.text(ticket).decode() for ticket in tickets.tolist())
            numbers = np.array([labels[t] if wanted(t) else -1 for t in texts], np.int32)
            spans = Spans(table, np.flatnonzero(numbers[places] >= 0), "text", regroup=regroup)
            in_order = numbers[np.searchsorted(tickets, spans.column("text"))]
            return lambda thread, time: take(in_order, spans.innermost(thread, time))

        tracks = np.array([threads[lane.track] for lane in recording.lanes.items_seen], np.int32)
        processes = np.array([threads[pid, ANY_THREAD] for pid, _ in list(threads.items_seen)])
        on_thread = search(recording.annotations)
        in_process = search(recording.annotations, regroup=processes)
        on_device = search(recording.device_annotations)

        def find(part: slice) -> np.ndarray:
            start, duration = recording.times(part)
            found = on_device(tracks[recording.activities.read("lane", part)], start + duration / 2)
            if not len(self._origins):
                return found
            thread, time = self._moments(part)
            process = take(processes, thread)
            # The backward pass runs on threads of its own, while the annotated thread waits.
            backward = np.where(np.isin(thread, list(recording.autograd_threads)), process, -1)
            for surer in (in_process(backward, time), on_thread(thread, time)):
                found = np.where(surer >= 0, surer, found)
            return np.where(found >= 0, found, on_thread(process, time))

        return self._in_parts(find), labels.items_seen

    def around(self, op: int) -> list[tuple[int, int]]:
        """An op and those around it, outermost first, each with the ticket of its inputs."""
        chain = []
        while op >= 0:
            chain.append((op, int(self._tickets[op])))
            op = int(self._spans.parent[op])
        return chain[::-1]

    def inputs(self, ticket: int) -> list[Any]:
        """An op's name, dims, types, strides and concrete inputs."""
        text = self.recording.texts.text(ticket).decode(errors="replace")
        try:
            name, *inputs = msgspec.json.decode(text)
        except msgspec.DecodeError:  # a number out of range
            name, inputs = msgspec.json.decode(text, type=_Named).name, [None] * 4
        return [name, *(each or None for each in inputs)]

    @functools.cached_property
    def _tickets(self) -> np.ndarray:
        return self._spans.column("text")

    def _in_parts(self, find: Callable[[slice], np.ndarray]) -> np.ndarray:
        found = np.empty(len(self.recording.activities), np.int32)
        for part in parts(len(found)):
            found[part] = find(part)
        return found

    def _join_launches(self) -> None:
        launches, activities = self.recording.launches, self.recording.activities
        lookup = Lookup(launches.read("correlation"), self._launch_ties)
        for part in activities.parts():
            launch = lookup.find(activities.read("correlation", part))
            rows = np.sort(launch[launch >= 0])
            places = np.where(launch >= 0, np.searchsorted(rows, launch), -1)
            start, duration, external, thread = (launches.read_at(c, rows) for c in _OF_LAUNCHES)
            own = activities.read("external", part)
            self._origins.extend_columns(
                thread=take(thread, places),
                time=take(start + np.nan_to_num(duration) / 2, places, math.nan),
                external=np.where(own == -1, take(external, places), own),
            )

    def _launch_ties(self, rows: np.ndarray) -> list[np.ndarray]:
        *keys, thread = (self.recording.launches.read_at(name, rows) for name in _OF_LAUNCHES)
        return [*keys, self.recording.threads.ranks()[thread]]

    def _op_ties(self, rows: np.ndarray) -> list[np.ndarray]:
        return [self.recording.threads.ranks()[self._spans.thread[rows]], rows]

    def _ops_in_use(self) -> np.ndarray:
        """Most ops launch nothing. Those that may have: the ones named, or around a launch."""
        ops, ids = self.recording.ops, self._origins.read("external")
        ids.sort()
        times, used = [self._origins.read("time")], np.zeros(len(ops), bool)
        for part in ops.parts():
            external = ops.read("external", part)
            used[part] = _any_between(ids, external, external) & (external != -1)
            times.append((ops.read("start", part) + ops.read("duration", part) / 2)[used[part]])
        del ids
        moments = np.concatenate(times)
        del times
        moments.sort()
        for part in ops.parts():
            start = ops.read("start", part)
            end = start + ops.read("duration", part)
            used[part] |= _any_between(moments, start, end) & np.isfinite(end)
        return np.flatnonzero(used).astype(np.int32)

    def _moments(self, part: slice) -> tuple[np.ndarray, np.ndarray]:
        """The thread and time of each activity's launch, or else of its op."""
        thread, time = (self._origins.read(name, part) for name in ("thread", "time"))
        op, spans = self.op[part], self._spans
        middle = (take(spans.start, op, math.nan) + take(spans.end, op, math.nan)) / 2
        return np.where(op >= 0, take(spans.thread, op), thread), np.where(
            thread >= 0, time, middle
        )

    def _find_ops(self, part: slice, by_id: Lookup) -> np.ndarray:
        thread, time, external = (
            self._origins.read(c, part) for c in ("thread", "time", "external")
        )
        named, spans = by_id.find(external), self._spans
        at_launch = (take(spans.start, named) <= time) & (time <= take(spans.end, named))
        around = spans.innermost(thread, time)
        # Some versions write the correlation id where the external id belongs.
        copied = (external == self.recording.activities.read("correlation", part)) & (thread >= 0)
        by_name = np.where(around >= 0, at_launch & ~copied, at_launch | ~copied) & (named >= 0)
        return np.where(by_name, named, around)


def _any_between(ordered: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, high, side="right") > np.searchsorted(ordered, low)
