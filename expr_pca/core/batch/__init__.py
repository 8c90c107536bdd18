"""Batch effects: tests, audits and corrections."""
