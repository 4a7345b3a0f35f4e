"""Models that write a tree or a sequence while they attend to their input."""
