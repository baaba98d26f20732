"""The two steps of ingest: scatter spans of raw files by image, then gather each partition."""
