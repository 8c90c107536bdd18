"""Whole jobs, from a file to results: what `ep.qc` and the commands run."""
