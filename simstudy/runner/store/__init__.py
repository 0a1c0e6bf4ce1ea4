"""What a run keeps on disk: records in parts, a manifest, and the outputs made from them."""
