"""One module a stage, each with a `run(context)` function."""
