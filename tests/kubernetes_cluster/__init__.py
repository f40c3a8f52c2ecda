"""Kubernetes' real control plane and Flink's real operator, with a stand-in for the kubelet that runs pods as JVMs."""

from kubernetes_cluster.cluster import kubernetes_cluster

__all__ = ["kubernetes_cluster"]
