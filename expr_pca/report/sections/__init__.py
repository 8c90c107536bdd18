"""The sections of the report. A module named as a check is has `section(result, analysis, data)`, which shows it."""
