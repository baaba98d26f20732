"""The records that every other part exchanges."""
