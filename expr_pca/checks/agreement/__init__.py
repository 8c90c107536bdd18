"""Whether the batches agree on the effect, and are equally noisy."""
