"""Spreads work over the GPUs of this machine, or over the workers of a Dask cluster."""
