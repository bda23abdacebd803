"""The training loop, its loss terms, and the trainings that are not a member's."""
