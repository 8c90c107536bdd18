"""Whether a correction worked, and at what price."""
