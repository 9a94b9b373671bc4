"""Everything that talks to the outside: AWS, DNS, validators and the content folder."""
