"""The commands that users type, one in each file."""
