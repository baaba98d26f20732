"""Other people's formats, and a generator of synthetic data in them."""
