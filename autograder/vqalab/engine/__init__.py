"""The grader. It is private: courses use `vqalab.authoring`, and the staff's tools `facade`."""
