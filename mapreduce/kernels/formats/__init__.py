"""The inner loops of the input and output formats."""
