"""Where cases and expected results come from."""
