"""Measures an operator's candidates, and stores the best in the tuning database."""
