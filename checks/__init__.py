"""Checks that take too long for CI. Each is one command, and fails with a non-zero status."""
