"""The `mr` command: its options, and all that prints or exits."""
