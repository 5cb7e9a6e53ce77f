"""The worker's side of gates and projects."""
