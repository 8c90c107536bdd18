"""The model of the gene tables: what `qc` adds to the named columns, and why."""
