"""What a worker may do, and for how long."""
