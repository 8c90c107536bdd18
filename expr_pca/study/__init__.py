"""What every step needs from an AnnData: its slots, its typed sample columns and its checked matrix."""
