"""Checks of single samples (outliers, duplicates, swaps, sex) and of structure that no column explains."""
