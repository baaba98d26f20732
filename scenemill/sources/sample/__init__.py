"""A seeded generator of a synthetic data set in the raw Visual Genome and GQA formats."""
