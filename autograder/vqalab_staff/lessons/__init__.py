"""Reading a lesson: its markers, cells and open problems."""
