"""Structure that no recorded column explains."""
