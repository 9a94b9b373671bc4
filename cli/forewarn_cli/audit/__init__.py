"""What each subscription was owed, and what became of it. It starts from the subscriptions."""
