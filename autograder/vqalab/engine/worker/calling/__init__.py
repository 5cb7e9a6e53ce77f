"""Calling an answer, and reporting what it did."""
