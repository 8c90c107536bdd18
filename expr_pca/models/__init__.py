"""Per-gene linear models of a study: the fit, its moderation and its tables."""
