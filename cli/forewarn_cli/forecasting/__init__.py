"""The mail, the paid checks and the cost of the days ahead."""
