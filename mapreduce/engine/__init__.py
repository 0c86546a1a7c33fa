"""The pipeline that every kind of job runs on. `execute.py` is the place to start reading."""
