"""The kinds of question. Each is a function that asks one of a world, or finds that it cannot."""
