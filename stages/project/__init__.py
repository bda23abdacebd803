"""A DVC project: where its files are, and how it is made and upgraded."""
