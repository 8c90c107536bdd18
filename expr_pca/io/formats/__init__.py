"""A reader for each format. It knows nothing of sample sheets or of other formats."""
