"""The output formats. `base.py` says what one must do, and `registry.py` lists them."""
