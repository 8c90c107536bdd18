"""Simulations and full-size comparisons with R. Each module prints its figures."""
