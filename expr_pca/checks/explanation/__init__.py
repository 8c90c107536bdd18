"""What each component is."""
