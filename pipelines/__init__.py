"""The stage graph, its cache and the Beam pipelines."""
