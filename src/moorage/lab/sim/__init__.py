"""A cluster in virtual time, which drives the same controllers as the real runner."""
