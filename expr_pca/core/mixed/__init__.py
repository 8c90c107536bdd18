"""A linear mixed model for every gene, by REML."""
