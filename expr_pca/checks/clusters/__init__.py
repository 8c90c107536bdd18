"""What the samples cluster by."""
