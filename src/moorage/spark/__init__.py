"""Stands in for the Apache Spark Kubernetes Operator."""
