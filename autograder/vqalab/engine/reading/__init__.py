"""From files to a course, and to the program that an answer needs. Nothing here runs them."""
