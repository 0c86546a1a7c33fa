"""A task: its messages, and what runs it in a worker."""
