"""Apache Gravitino: its REST API, and its catalogs as Flink would declare them."""
