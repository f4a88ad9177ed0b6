"""Classification readouts."""
