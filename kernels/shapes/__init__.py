"""Changes to the shapes of trees, which models make on every call."""
