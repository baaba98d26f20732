"""Using a finished run: predictions, perturbed sets, traces and the report."""
