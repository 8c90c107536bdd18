"""What the batches cost each comparison."""
