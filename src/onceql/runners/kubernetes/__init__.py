"""Kubernetes, through the FlinkDeployments of the Flink Kubernetes Operator."""
