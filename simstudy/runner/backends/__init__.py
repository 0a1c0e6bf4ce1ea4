"""Back ends, which decide only where batches of replicates run."""
