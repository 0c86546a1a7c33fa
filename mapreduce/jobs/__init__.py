"""The kinds of job. Each turns its arguments into a few steps on the engine's pipeline."""
