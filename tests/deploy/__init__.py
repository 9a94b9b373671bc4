"""Builds the stack with SAM, deploys it on an emulator of AWS, and runs what was built."""
