"""Batch corrections, surrogate variables, and the audit of a correction."""
