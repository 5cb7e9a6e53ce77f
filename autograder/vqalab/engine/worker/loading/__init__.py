"""Running a student's files, and a course's own code."""
