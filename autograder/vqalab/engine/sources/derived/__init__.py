"""The source that an author's torch solution is, and its recording."""
