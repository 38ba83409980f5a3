"""A batch scheduler for Kubernetes whose books always match the cluster."""
