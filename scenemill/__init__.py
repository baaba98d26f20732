"""Preprocessing and training for symbolic reasoning on Visual Genome and GQA."""
