"""Which op launched each kernel, and under which annotation.

A kernel's correlation id names the runtime call that launched it, and its external id names an op.
The two are counted apart, so one is never looked up as the other.
"""

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from wavebench.tools.trace.recording import ANY_THREAD, Recording
from wavebench.tools.trace.spans import Lookup, Spans, take
from wavebench.tools.trace.tables import Numbering, Table

Labels = tuple[np.ndarray, list[Any]]  # for each activity an index, or -1, into a list


class Attribution:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.op = np.broadcast_to(np.int32(-1), len(recording.activities))  # the innermost
        self._launch = self.op
        launches, ops = recording.launches, recording.ops
        if len(launches):
            lookup = Lookup(launches.read("correlation"), self._launch_ties)
            self._launch = self._in_parts(lambda part: lookup.find(self._read("correlation", part)))
            del lookup
        self._keep_launches_in_use()
        rows = self._ops_in_use() if len(ops) else np.empty(0, np.int32)
        columns = ("thread", "start", "duration", "external", "text")
        self._spans = Spans(*(ops.read_at(name, rows) for name in columns))
        self._tickets = ops.read_at("text", rows)[self._spans.order]
        if len(rows):
            by_id = Lookup(ops.read_at("external", rows)[self._spans.order], self._op_ties)
            self.op = self._in_parts(lambda part: self._find_ops(part, by_id))

    def op_labels(self, shapes: bool) -> Labels:
        """Each activity's op, as the JSON of its name and, with `shapes`, its dims and types."""
        if not len(self._tickets):
            return self.op, []
        labels = Numbering()
        used = np.zeros(len(self._tickets) + 1, bool)
        used[self.op] = True
        tickets, places = np.unique(self._tickets[used[:-1]], return_inverse=True)
        parts = (self.inputs(ticket)[: 3 if shapes else 1] for ticket in tickets.tolist())
        numbers = np.array([labels[json.dumps(part)] for part in parts], np.int32)
        by_op = np.full(len(used), -1, np.int32)
        by_op[:-1][used[:-1]] = numbers[places]
        return by_op[self.op], labels.items_seen

    def annotation_labels(self, wanted: Callable[[str], bool]) -> Labels:
        """Each activity's innermost annotation among those wanted."""
        recording, labels = self.recording, Numbering()
        threads = recording.threads

        def search(table: Table, regroup: Callable[[np.ndarray], np.ndarray]) -> Any:
            tickets, places = np.unique(table.read("text"), return_inverse=True)
            texts = (recording.texts.text(ticket).decode() for ticket in tickets.tolist())
            numbers = np.array([labels[t] if wanted(t) else -1 for t in texts], np.int32)[places]
            keep = numbers >= 0
            thread, start, duration, text = (
                table.read(name)[keep] for name in ("thread", "start", "duration", "text")
            )
            spans = Spans(regroup(thread), start, duration, text)
            in_order = numbers[keep][spans.order]
            return lambda thread, time: take(in_order, spans.innermost(thread, time))

        tracks = np.array([threads[lane.track] for lane in recording.lanes.items_seen], np.int32)
        processes = np.array([threads[pid, ANY_THREAD] for pid, _ in list(threads.items_seen)])
        on_thread = search(recording.annotations, lambda thread: thread)
        in_process = search(recording.annotations, lambda thread: take(processes, thread))
        on_device = search(recording.device_annotations, lambda thread: thread)

        def find(part: slice) -> np.ndarray:
            thread, time = self._moments(part)
            process = take(processes, thread)
            # The backward pass runs on threads of its own, while the annotated thread waits.
            backward = np.where(np.isin(thread, list(recording.autograd_threads)), process, -1)
            middle = self._read("start", part) + self._read("duration", part) / 2
            found: np.ndarray = on_thread(thread, time)
            for other in (
                in_process(backward, time),
                on_device(tracks[self._read("lane", part)], middle),
                on_thread(process, time),
            ):
                found = np.where(found >= 0, found, other)
            return found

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
        name, *inputs = json.loads(self.recording.texts.text(ticket).decode(errors="replace"))
        return [name, *(each or None for each in inputs)]

    def _read(self, column: str, part: slice = slice(None)) -> np.ndarray:
        return self.recording.activities.read(column, part)

    def _in_parts(self, find: Callable[[slice], np.ndarray]) -> np.ndarray:
        found = np.empty(len(self.recording.activities), np.int32)
        for part in self.recording.activities.parts():
            found[part] = find(part)
        return found

    def _launch_ties(self, rows: np.ndarray) -> list[np.ndarray]:
        columns = ("start", "duration", "external", "thread")
        *keys, thread = (self.recording.launches.read_at(name, rows) for name in columns)
        return [*keys, self.recording.threads.ranks()[thread]]

    def _op_ties(self, rows: np.ndarray) -> list[np.ndarray]:
        return [self.recording.threads.ranks()[self._spans.thread[rows]], rows]

    def _keep_launches_in_use(self) -> None:
        """Most runtime calls launch nothing."""
        launches = self.recording.launches
        used = np.zeros(len(launches) + 1, bool)
        if len(launches):
            used[self._launch] = True
            numbers = np.cumsum(used, dtype=np.int32) - 1
            numbers[-1] = -1
            self._launch = numbers[self._launch]
        self._thread, self._external = (launches.read(c)[used[:-1]] for c in ("thread", "external"))
        self._time = launches.read("start")[used[:-1]]
        self._time += np.nan_to_num(launches.read("duration")[used[:-1]]) / 2

    def _ops_in_use(self) -> np.ndarray:
        """Most ops launch nothing. Those that may have: the ones named, or around a launch."""
        ops = self.recording.ops
        ids = np.unique(np.concatenate([np.unique(self._read("external")), self._external]))
        ids, times, named = ids[ids != -1], [self._time], np.zeros(len(ops), bool)
        for part in ops.parts():
            external = ops.read("external", part)
            named[part] = _any_between(ids, external, external)
            times.append((ops.read("start", part) + ops.read("duration", part) / 2)[named[part]])
        moments = np.sort(np.concatenate(times))
        for part in ops.parts():
            start = ops.read("start", part)
            named[part] |= _any_between(moments, start, start + ops.read("duration", part))
        return np.flatnonzero(named).astype(np.int32)

    def _moments(self, part: slice) -> tuple[np.ndarray, np.ndarray]:
        """The thread and time of each activity's launch, or else of its op."""
        launch, op, spans = self._launch[part], self.op[part], self._spans
        middle = (take(spans.start, op, math.nan) + take(spans.end, op, math.nan)) / 2
        thread = np.where(op >= 0, take(spans.thread, op), take(self._thread, launch))
        return thread, np.where(launch >= 0, take(self._time, launch), middle)

    def _find_ops(self, part: slice, by_id: Lookup) -> np.ndarray:
        launch, spans = self._launch[part], self._spans
        time = take(self._time, launch, math.nan)
        external = self._read("external", part)
        external = np.where(external == -1, take(self._external, launch), external)
        named = by_id.find(external)
        at_launch = (take(spans.start, named) <= time) & (time <= take(spans.end, named))
        around = spans.innermost(take(self._thread, launch), time)
        # Some versions write the correlation id where the external id belongs.
        copied = (external == self._read("correlation", part)) & (launch >= 0)
        by_name = np.where(around >= 0, at_launch & ~copied, at_launch | ~copied) & (named >= 0)
        return np.where(by_name, named, around)


def _any_between(ordered: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, high, side="right") > np.searchsorted(ordered, low)
