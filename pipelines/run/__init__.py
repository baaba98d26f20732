"""Runs a recipe: what is stale, in which order, and the folder that records it."""
