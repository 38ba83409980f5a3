"""Gangs: applications that start whole or not at all."""
