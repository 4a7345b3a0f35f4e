"""Jets on the CPU: their particles into trees, and the numbers that describe each node."""
