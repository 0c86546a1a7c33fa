"""Checkpoints: finished work is kept under a fingerprint of all that it depends on."""
