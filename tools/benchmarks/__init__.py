"""Benchmarks of the harness itself. Each is a script: `python -m wavebench.tools.benchmarks.NAME`."""
