"""Which cores each process of a job gets, how to tell a launcher, and whether it worked."""
