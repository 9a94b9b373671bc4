"""The whole stack on this machine: the real handlers, on moto and strict fakes."""
