"""A student's commands: `test`, `submit`, `update` and `doctor`; and which release a kit is.

The last two import only the standard library, so that they work before an installation, and after
a broken one.
"""
