"""The process in which variants run. `supervisor.py` starts it and replaces it when it dies."""

import ctypes
import faulthandler
import gc
import os
import signal
import sys
from multiprocessing.connection import Connection

from wavebench.codegen.errors import InputError

_PR_SET_PDEATHSIG = 1


def serve(connection: Connection) -> None:
    from wavebench.bench.devices import choose_backend

    settings = connection.recv()
    backend = choose_backend(settings)

    from wavebench.bench.case_run import DeviceLost
    from wavebench.bench.session import Session

    session = Session(settings, backend)
    gc.freeze()  # Collections between cases need not walk torch's own objects.

    def announce(variant: str | None, step: str) -> None:
        connection.send(("step", (variant, step)))

    connection.send(("done", None))
    while True:
        request, arguments = connection.recv()
        answer: object = None
        if request == "survey":
            answer = session.survey()
        elif request == "compile":
            session.compile(lambda done, total: announce(None, f"compiling {done}/{total} kernels"))
        elif request == "case":
            try:
                number, settled, eager = arguments
                rows = session.run_case(number, settled, eager, announce)
            except DeviceLost as lost:
                connection.send(("lost", (lost.variant, lost.row)))
                return
            healthy = session.device.is_healthy()
            answer = rows, session.device.describe() if healthy else None
        connection.send(("done", answer))


def main() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # Never outlive the supervisor.
    faulthandler.enable(all_threads=False)
    connection = Connection(int(sys.argv[1]))
    os.set_inheritable(connection.fileno(), False)
    try:
        serve(connection)
    except InputError as error:
        connection.send(("refused", str(error)))
    except EOFError:
        pass


if __name__ == "__main__":
    main()
