"""Copies the user's code, and every value that it reaches, from the driver to the workers.

Installed libraries are imported by name. All else is copied, or refused by name.
"""
