"""The Slurm back end: job arrays, submitted through submitit."""
