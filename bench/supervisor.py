"""Runs a benchmark in worker processes, so that a crash, a hang or a lost device costs one row."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Collection
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import wavebench
from wavebench.bench.provenance import provenance
from wavebench.bench.results import Results, Row, case_label, new_results, without_time
from wavebench.bench.settings import Settings
from wavebench.bench.survey import Survey
from wavebench.codegen.errors import InputError

_SET_UP_SECONDS = 900  # for steps that run no variant: imports, compiling, the reference


class Observer:
    """Hears of a run's progress. This one ignores it."""

    def started(self, results: Results, cases: list[list[Row]]) -> None: ...
    def step(self, variant: str | None, step: str) -> None: ...
    def finished(self, rows: list[Row]) -> None: ...


class WorkerGone(Exception):
    """`variant` is to blame, if any is. It has a `row` already, a `reason`, or must run eagerly."""

    def __init__(self, variant: str | None, reason: str | None, row: Row | None = None) -> None:
        super().__init__(reason)
        self.variant, self.reason, self.row = variant, reason, row


class Worker:
    def __init__(self, settings: Settings, observer: Observer) -> None:
        self.timeout, self.observer = settings.timeout, observer
        self.connection, theirs = Pipe()
        path = [str(Path(wavebench.__file__).parent.parent), os.environ.get("PYTHONPATH", "")]
        installed = Path(path[0]).name in ("site-packages", "dist-packages")
        self.process = subprocess.Popen(
            [sys.executable, "-uP", "-m", "wavebench.bench.worker", str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, path[installed:]))},
            stdin=subprocess.DEVNULL,
            stdout=2,  # Standard output may be carrying results.
            start_new_session=True,  # Ctrl-C is for the supervisor.
        )
        theirs.close()
        try:
            self._exchange(settings)
        except BaseException:
            self.stop()
            raise

    def ask(self, request: str, *arguments: Any) -> Any:
        return self._exchange((request, arguments))

    def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.connection.close()

    def _exchange(self, message: Any) -> Any:
        variant, step = None, "starting"
        try:
            self.connection.send(message)
            while True:
                limit = self.timeout if variant else max(self.timeout, _SET_UP_SECONDS)
                if not self.connection.poll(limit):
                    reason = f"no answer after {limit:g} s while {step}; --timeout allows longer"
                    raise WorkerGone(variant, reason)
                kind, body = self.connection.recv()
                if kind == "done":
                    return body
                if kind == "refused":
                    raise InputError(body)
                if kind == "lost":
                    raise WorkerGone(body[0], None, body[1])
                variant, step = body
                self.observer.step(variant, step)
        except (EOFError, ConnectionError) as error:
            raise WorkerGone(variant, f"{self._ending()} while {step}") from error

    def _ending(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        code = self.process.returncode
        if code is not None and code < 0:
            return f"the process was killed by signal {-code} ({signal.strsignal(-code)})"
        return f"the process exited with status {code}"


class Supervisor:
    def __init__(self, settings: Settings, observer: Observer | None = None) -> None:
        self.settings, self.observer = settings, observer or Observer()
        self.eager: set[str] = set()  # variants that cannot be recorded for replay
        self._worker: Worker | None = None

    def run(self, list_only: bool = False, cases: Collection[str] | None = None) -> Results:
        """After Ctrl-C the results hold the finished cases, and `interrupted` is true.

        `cases` keeps only those with these labels.
        """
        try:
            return self._run(list_only, cases)
        finally:
            self._dismiss()

    def _run(self, list_only: bool, cases: Collection[str] | None) -> Results:
        try:
            survey: Survey = self._ask("survey")
        except WorkerGone as gone:
            raise InputError(f"{self.settings.file}: {gone.reason}") from gone
        build = survey.build | provenance(self.settings.file)
        settings = survey.settings | {"selection": self.settings.selection()}
        more = {"settings": settings, "notes": survey.notes, "interrupted": False}
        results = new_results(build, survey.runtime, **more)
        if list_only:
            rows = [row for case in survey.rows for row in case]
            results["rows"] = [without_time(r, "skipped", r.get("reason", "listed")) for r in rows]
            return results
        chosen = {
            number: planned
            for number, planned in enumerate(survey.rows)
            if cases is None or case_label(planned[0]["case"]) in cases
        }
        try:
            self.observer.started(results, list(chosen.values()))
            with contextlib.suppress(WorkerGone):
                self._ask("compile")
            for number, planned in chosen.items():
                rows, runtime = self._run_case(number, planned)
                results["rows"] += rows
                results["runtime"] = _merge_runtime(results["runtime"], runtime or {})
                self.observer.finished(rows)
        except KeyboardInterrupt:
            results["interrupted"] = True
        return results

    def _run_case(self, number: int, planned: list[Row]) -> tuple[list[Row], Any]:
        by_name = {row["variant"]: row for row in planned}
        settled: dict[str, Row] = {}
        while True:
            try:
                rows, runtime = self._ask("case", number, settled, self.eager)
                if runtime is None:
                    self._dismiss()
                return rows, runtime
            except InputError as error:  # A new worker cannot open the device any more.
                gone = WorkerGone(None, str(error))
            except WorkerGone as error:
                gone = error
            if gone.variant is None:
                rows = [settled.get(name, row) for name, row in by_name.items()]
                failed = [without_time(row, "error", str(gone.reason)) for row in rows]
                return [
                    f if r["status"] == "ok" else r for r, f in zip(rows, failed, strict=True)
                ], None
            if gone.reason is not None:
                settled[gone.variant] = without_time(by_name[gone.variant], "error", gone.reason)
            elif gone.row is not None:
                settled[gone.variant] = gone.row
            else:
                self.eager.add(gone.variant)

    def _ask(self, request: str, *arguments: Any) -> Any:
        try:
            self._worker = self._worker or Worker(self.settings, self.observer)
            return self._worker.ask(request, *arguments)
        except (WorkerGone, InputError):
            self._dismiss()
            raise

    def _dismiss(self) -> None:
        if self._worker is not None:
            self._worker.stop()
            self._worker = None


def _merge_runtime(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Ceilings are measured as cases need them, and a new worker starts with none."""
    return old | new | {"ceilings": old.get("ceilings", {}) | new.get("ceilings", {})}
