"""One answer against the cases of one exercise."""
