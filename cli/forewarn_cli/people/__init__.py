"""One person's data: gathered, told, exported, suppressed or erased."""
