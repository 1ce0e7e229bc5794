"""An event of the Chrome trace format, with the arguments that PyTorch and rocprof v1 give it."""

from typing import Annotated, Any

import msgspec
from msgspec import Raw, field

Id = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
Label = int | float | str | None

NULL = Raw(b"null")


class Arguments(msgspec.Struct, gc=False, frozen=True):
    # In the order that recent PyTorch writes them, which decodes fastest.
    external: Id | None = field(default=None, name="External id")
    concrete: Raw = field(default=NULL, name="Concrete Inputs")
    types: Raw = field(default=NULL, name="Input type")
    strides: Raw = field(default=NULL, name="Input Strides")
    dims: Raw = field(default=NULL, name="Input Dims")
    device: Any = None  # An op's keyword arguments are filed here too.
    stream: Any = None
    correlation: Id | None = None
    old_external: Id | None = field(default=None, name="external id")
    old_dims: Raw = field(default=NULL, name="Input dims")
    wavebench: Any = None
    name: Any = None  # of a process
    # rocprof v1's
    begin_ns: float | None = field(default=None, name="BeginNs")
    duration_ns: float | None = field(default=None, name="DurationNs")
    gpu: Label = field(default=None, name="gpu-id")
    gpu_of_op: Label = field(default=None, name="dev-id")
    queue: Label = field(default=None, name="queue-id")
    pid: Any = None


NO_ARGUMENTS = Arguments()


class Event(msgspec.Struct, gc=False):
    ph: str | None = None
    cat: str | None = None
    name: Label = None
    pid: Label = None
    tid: Label = None
    ts: float | None = None
    dur: float | None = None
    args: Arguments | None = None
