"""Transforms for users' own Beam pipelines. Each passes rejects on in the stream of its results."""
