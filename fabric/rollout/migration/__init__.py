"""Moving lossless traffic to another DSCP or queue under running jobs, and back."""
