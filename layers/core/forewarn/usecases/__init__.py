"""The work of each function, as rules from the domain applied through adapters."""
