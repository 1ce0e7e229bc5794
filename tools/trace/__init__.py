"""Profiler traces, read into the results format. docs/traces.md is the manual."""
