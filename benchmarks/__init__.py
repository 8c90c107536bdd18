"""Times and checks expr_pca beside its peers: `python -m benchmarks --help`."""
