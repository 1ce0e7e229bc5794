"""Verdicts on two sets of results."""
