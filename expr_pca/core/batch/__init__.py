"""Batch effects: tests, variance shares, suspects and the audit of a design."""
