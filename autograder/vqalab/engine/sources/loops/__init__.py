"""The source that a reference in scalar loops is. It solves any recipe, and needs no torch."""
