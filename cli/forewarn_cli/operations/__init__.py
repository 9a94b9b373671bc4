"""The work of the operator's commands, one module for each."""
