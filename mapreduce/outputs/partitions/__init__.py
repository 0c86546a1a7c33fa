"""Outputs that have a `name=value` folder for each value of some fields."""
