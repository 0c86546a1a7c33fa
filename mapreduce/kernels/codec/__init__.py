"""Python keys and values as bytes."""
