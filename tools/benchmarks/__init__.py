"""Benchmarks of the harness itself. Run one as `python -m wavebench.tools.benchmarks.NAME`."""
