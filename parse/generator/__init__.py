"""The reverse model: from a program to a question, with the parser's own kind of network."""
