"""The sequence-to-graph parser: from the words of a question to its program."""
