"""Checks that a combiner's answer does not depend on how its values are grouped."""
