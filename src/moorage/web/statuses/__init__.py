"""What Kueue's and Spark's objects say of themselves on the API server, whichever process runs them."""
