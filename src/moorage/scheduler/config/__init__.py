"""The queue file and the settings, from ConfigMap text to checked values."""
