"""Copies of the user's objects."""

lazy from copy import deepcopy


def copy_of(value: object) -> object:
    """Return a deep copy, or `value` itself if it cannot change or cannot be copied."""
    if type(value).__module__.startswith("pyarrow"):
        return value
    try:
        return deepcopy(value)
    except MemoryError:
        raise
    except Exception:  # whatever encodes it will say what is wrong, if anything
        return value
