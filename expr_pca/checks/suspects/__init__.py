"""Columns that may be batches, though nobody said so."""
