"""Who may read the server, and how the connection is protected."""
