"""A real KDC, and real HDFS and YARN that ask for Kerberos, all on loopback."""

from hadoop_cluster.cluster import HadoopCluster, hadoop_cluster
from hadoop_cluster.kdc import Realm, realm

__all__ = ["HadoopCluster", "Realm", "hadoop_cluster", "realm"]
