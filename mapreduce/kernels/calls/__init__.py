"""The loops that call the user's mapper, reducer and `compute`."""
