"""Reads the Chrome trace format as PyTorch's profiler writes it, on CUDA and ROCm, old and new."""

from typing import Any

import msgspec
from msgspec import field

from wavebench.tools.trace import foreign
from wavebench.tools.trace.json_files import rocprof_v1
from wavebench.tools.trace.json_files.events import NO_ARGUMENTS, NULL, Event, Label
from wavebench.tools.trace.json_files.stream import JsonStream
from wavebench.tools.trace.ranks import separate_ranks
from wavebench.tools.trace.recording import ANY_THREAD, Recording

_ROLES = {
    "kernel": "kernel",
    "gpu_memcpy": "copy",
    "memcpy": "copy",
    "gpu_memset": "fill",
    "memset": "fill",
    "cuda_runtime": "launch",
    "cuda_driver": "launch",
    "runtime": "launch",
    "cpu_op": "op",
    "operator": "op or annotation",  # Early versions did not tell them apart.
    "user_annotation": "annotation",
    "gpu_user_annotation": "device annotation",
    "trace": "other",
    "python_function": "other",
    "none": "uncategorised",
}
_STEP = "ProfilerStep#"
_AUTOGRAD_OR_STEP = ("autograd::engine", "torch::autograd", _STEP)


class Device(msgspec.Struct):
    id: Label = None
    name: str | None = None
    major: int | None = field(default=None, name="computeMajor")
    minor: int | None = field(default=None, name="computeMinor")
    old_major: int | None = field(default=None, name="major")
    old_minor: int | None = field(default=None, name="minor")
    wave: int | None = field(default=None, name="warpSize")


class KinetoReader:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.prefixes: set[str] = set()  # of the names of the runtime's functions
        self.devices: list[Device] = []
        self.amd_tracer = "roctracer"
        self.processes: dict[str, str] = {}  # names, by pid
        self.phases: set[str | None] = set()  # of the events that are no spans
        self.roles: set[str | None] = set()  # of those that are

    def read_key(self, key: str, stream: JsonStream) -> bool:
        """Reads the value of a top-level key, if it is one of this format's."""
        if key == "traceEvents":
            self.read_events(stream)
        elif key in ("deviceProperties", "computeProperties"):
            self.devices = stream.value(list[Device])
        elif key == "rocprofiler-sdk_version":
            self.amd_tracer = "rocprofiler-sdk"
            return False
        elif key == "wavebench":
            self.recording.run = stream.value(dict[str, Any])
        else:
            return False
        return True

    def read_events(self, stream: JsonStream) -> None:
        self.recording.format = self.recording.format or "kineto"
        by_role: dict[str | None, list[Event]] = {role: [] for role in _ROLES.values()}
        by_role[None] = []
        by_category: dict[str | None, list[Event]] = {}
        for batch in stream.batches(Event):
            for event in batch:
                if event.ph == "X":
                    try:
                        by_category[event.cat].append(event)
                    except KeyError:
                        self.roles.add(role := _ROLES.get(str(event.cat).lower()))
                        by_category[event.cat] = by_role[role]
                        by_category[event.cat].append(event)
                else:
                    self.phases.add(event.ph)
                    if event.name == "process_name" and event.args:
                        self.processes[str(event.pid)] = str(event.args.name)
            rocprof_v1.read_events(by_role["uncategorised"], self.processes, self.recording)
            for kind in ("kernel", "copy", "fill"):
                self._activities(by_role[kind], kind)
            self._launches(by_role["launch"])
            either = by_role["op or annotation"]
            self._ops(by_role["op"] + either)
            self._annotations(
                by_role["annotation"] + [e for e in either if "::" not in str(e.name)]
            )
            self._device_annotations(by_role["device annotation"])
            for events in by_role.values():
                events.clear()

    def other_writer(self) -> str | None:
        """What the file is, if its events may hold kernels that it does not mark as we know."""
        if self.recording.format != "kineto" or len(self.recording.activities):
            return None
        if any("/device:GPU" in name for name in self.processes.values()):
            return foreign.XPROF
        if self.roles - {None, "uncategorised"}:
            return None
        if self.roles or "B" in self.phases:
            return foreign.CHROME
        return "not a trace: its JSON has no events" if self.phases == {None} else None

    def finish(self) -> None:
        if self.recording.format == "rocprof v1 json":
            self.recording.runtime = {"backend": "rocm", "timer": "rocprof"}
        if self.recording.format != "kineto":
            return
        separate_ranks(self.recording)
        cuda = any(prefix.startswith("cu") for prefix in self.prefixes)
        backend = "rocm" if "hip" in self.prefixes else "cuda" if cuda else None
        timer = {"rocm": self.amd_tracer, "cuda": "cupti", None: None}[backend]
        self.recording.runtime = {"backend": backend, "timer": timer}
        for device in self.devices:
            major = device.old_major if device.major is None else device.major
            minor = device.old_minor if device.minor is None else device.minor
            known = backend == "cuda" and major is not None and minor is not None
            self.recording.devices[str(device.id)] = {
                "device": device.name,
                "arch": f"sm_{major}{minor}" if known else None,
                "wave_reported": device.wave,
            }

    def _activities(self, events: list[Event], kind: str) -> None:
        recording, rows = self.recording, []
        names, lanes = recording.names, recording.lanes
        for event in events:
            args = event.args or NO_ARGUMENTS
            device = args.device if type(args.device) in (int, str) else event.pid
            stream = args.stream if type(args.stream) in (int, str) else event.tid
            name = "(unnamed)" if event.name is None else str(event.name)
            lane = lanes[device, stream, event.pid, event.tid]
            correlation = -1 if args.correlation is None else args.correlation
            external = args.external or args.old_external or -1
            rows.append((names[name, kind], lane, event.ts, event.dur, correlation, external))
            if args.wavebench is not None:
                recording.run_activities.append((args.wavebench, name, event.dur))
        recording.activities.extend(rows)

    def _launches(self, events: list[Event]) -> None:
        threads = self.recording.threads
        self.prefixes.update(str(name)[:3] for name in {event.name for event in events})
        self.recording.launches.extend(
            [
                (
                    threads[e.pid, e.tid],
                    e.ts,
                    e.dur,
                    a.correlation,
                    a.external or a.old_external or -1,
                )
                for e in events
                if (a := e.args) and a.correlation is not None
            ]
        )

    def _ops(self, events: list[Event]) -> None:
        recording, rows, steps = self.recording, [], []
        threads, texts, encode = recording.threads, recording.texts, msgspec.json.encode
        for event in events:
            args, name = event.args or NO_ARGUMENTS, str(event.name)
            thread = threads[event.pid, event.tid]
            if name.startswith(_AUTOGRAD_OR_STEP):
                if name.startswith(_STEP):
                    steps.append(event)
                    continue
                recording.autograd_threads.add(thread)
            dims = args.old_dims if args.dims is NULL else args.dims
            text = texts[encode((name, dims, args.types, args.strides, args.concrete))]
            external = args.external or args.old_external or -1
            rows.append((thread, event.ts, event.dur, text, external))
        recording.ops.extend(rows)
        self._annotations(steps)

    def _annotations(self, events: list[Event]) -> None:
        threads, texts = self.recording.threads, self.recording.texts
        rows = []
        for event in events:
            name = str(event.name)
            thread = threads[event.pid, ANY_THREAD if name.startswith(_STEP) else event.tid]
            rows.append((thread, event.ts, event.dur, texts[name.encode()]))
        self.recording.annotations.extend(rows)

    def _device_annotations(self, events: list[Event]) -> None:
        threads, texts = self.recording.threads, self.recording.texts
        self.recording.device_annotations.extend(
            [(threads[e.pid, e.tid], e.ts, e.dur, texts[str(e.name).encode()]) for e in events]
        )
        notes = (event.args.wavebench for event in events if event.args)
        self.recording.run_rows += [note for note in notes if note is not None]
