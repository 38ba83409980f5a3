"""Read-only HTTP views of the controllers."""
