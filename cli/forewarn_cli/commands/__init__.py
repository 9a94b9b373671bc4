"""One function per command; main.py registers them."""
