"""From a failure to its cause, a small example and a message."""
