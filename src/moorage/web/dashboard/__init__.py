"""The dashboard: static files, and the JSON routes that they read."""
