"""A cluster for each job, in Flink's application mode, on a `Platform` such as Kubernetes or YARN."""
