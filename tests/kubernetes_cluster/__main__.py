"""Runs a cluster until SIGTERM or Ctrl-C, and prints the path of its admin's kubeconfig."""

import signal
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path

from kubernetes_cluster import kubernetes_cluster
from kubernetes_cluster.flink_operator import operator_jars
from kubernetes_cluster.image import s3_plugin


def main():
    parser = ArgumentParser(prog="kubernetes_cluster", description=__doc__)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("folder", nargs="?", type=Path, help="an empty one; the namespace `default` is made ready")
    choice.add_argument("--fetch", action="store_true", help="only download the jars")
    arguments = parser.parse_args()
    if arguments.fetch:
        operator_jars()
        s3_plugin()
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), kubernetes_cluster(arguments.folder) as cluster:
        cluster.namespace("default")
        print(cluster.admin_kubeconfig, flush=True)
        while True:
            signal.pause()


main()
