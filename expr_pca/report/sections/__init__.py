"""The sections of the report. Each function gives one, or None if its step did not run."""
