"""Checks of what stands between a deploy and the inbox."""
