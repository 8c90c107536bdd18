"""Whether the named batch columns shift expression."""
