"""The page of `pet label`, and its server."""
