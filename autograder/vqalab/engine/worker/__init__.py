"""All that runs beside a student's code. It sees inputs, and never what is expected."""
