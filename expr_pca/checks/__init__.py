"""The checks of a study. Each has its result, thresholds, findings, tables and methods text in one place."""
