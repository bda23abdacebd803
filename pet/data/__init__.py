"""The user's files: reading them as people save them, and writing results beside their rows."""
