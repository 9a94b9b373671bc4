"""Reaching a stack and its content folder, and reading or writing its tables in bulk."""
