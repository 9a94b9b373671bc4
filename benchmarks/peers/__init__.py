"""What one would use instead of Forewarn, run against the same SES."""
