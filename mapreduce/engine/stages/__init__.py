"""The stages that jobs of every kind share."""
