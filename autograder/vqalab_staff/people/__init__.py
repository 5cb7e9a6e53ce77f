"""Who is in a class, and the sheets, names and times in which people write that down."""
