"""The pipeline that every kind of job runs on. `driver.py` is the place to start reading."""
