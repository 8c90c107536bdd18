"""Per-gene linear models: one least-squares engine, and limma's statistics on top of it."""
