"""One module a stage, each with a `run(job)` function."""
