"""The command line: the DVC stages and the user's commands. Installed as `pet.stages`."""
