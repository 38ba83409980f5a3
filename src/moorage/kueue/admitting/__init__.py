"""What Kueue's webhooks decide, as functions of an admission request."""
