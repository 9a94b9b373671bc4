"""`forewarn doctor`: checks that a deployed stack can deliver mail."""
