"""Fakes of AWS, DNS and the validators. They know nothing of the runner that uses them."""
