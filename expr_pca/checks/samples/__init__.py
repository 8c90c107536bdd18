"""Faults of single samples."""
