"""Detectors that need no training: `zero-shot` and `bottom-up`."""
