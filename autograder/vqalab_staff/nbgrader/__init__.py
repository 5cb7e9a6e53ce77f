"""All that knows nbgrader's folders and gradebook."""
