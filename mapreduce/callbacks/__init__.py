"""The plain Python that kernels and the user's functions call while a task runs."""
