"""Compares a scheduler's books with its cluster, and changes neither."""
