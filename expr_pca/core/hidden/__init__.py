"""Structure that the sample sheet does not record, found from the leading components alone."""
