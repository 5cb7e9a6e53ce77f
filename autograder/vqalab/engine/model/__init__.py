"""What a course, an exercise, a case, a gate and a verdict are. No torch."""
