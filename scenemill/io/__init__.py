"""Files, local or on object storage: paths, atomic writes, locks and reading ahead."""
