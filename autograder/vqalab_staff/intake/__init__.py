"""From what a TA downloaded to each student's files. Nothing here runs a student's code."""
