"""Runs errands in a worker process, so that a candidate that crashes or hangs costs only itself."""

from dataclasses import replace
from typing import Any

from wavebench.bench.results import Row, new_row, without_time
from wavebench.bench.settings import Settings
from wavebench.bench.supervisor import Observer, Worker, WorkerGone
from wavebench.tools.tune.errands import Trial


class Arena:
    def __init__(self, settings: Settings, observer: Observer) -> None:
        self.settings, self.observer = settings, observer
        self._eager: set[str] = set()  # variants that cannot be recorded for replay
        self._worker: Worker | None = None

    def ask(self, errand: object, settled: dict[str, Row] | None = None) -> Any:
        """Raises WorkerGone. The next errand then gets a new worker."""
        runtime = None
        try:
            self._worker = self._worker or Worker(self.settings, self.observer)
            answer, runtime = self._worker.ask("case", errand, settled or {}, self._eager)
            return answer
        finally:
            if runtime is None:
                self.close()

    def run(self, trial: Trial) -> dict[str, Row]:
        """Each variant's row, by name."""
        settled: dict[str, Row] = {}
        while True:
            try:
                return {row["variant"]: row for row in self.ask(trial, settled)}
            except WorkerGone as gone:
                if gone.variant is None and not trial.compile_ahead:
                    return {name: _failed(name, str(gone.reason)) for name in trial.names}
                if gone.variant is None:  # If a compiler was the cause, it is now met by one row.
                    trial = replace(trial, compile_ahead=False)
                elif gone.reason is None and gone.row is None:
                    self._eager.add(gone.variant)
                else:
                    settled[gone.variant] = gone.row or _failed(gone.variant, str(gone.reason))

    def close(self) -> None:
        if self._worker is not None:
            self._worker.stop()
            self._worker = None


def _failed(name: str, reason: str) -> Row:
    return without_time(new_row(None, None, name), "error", reason)
