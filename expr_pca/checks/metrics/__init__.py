"""Technical measures of each sample."""
