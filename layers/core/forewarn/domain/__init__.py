"""Pure rules. Nothing here reads the clock, the environment, randomness or the network."""
