"""Hadoop's daemons. The clients' own jars are onceql's `hadoop` bundle."""

from pathlib import Path

from onceql.flink.compiler import own_jar
from onceql.jars.bundles import Jar
from onceql.jars.cache import JarCache
from onceql.sandbox.servers.java import logging_jars

_DAEMONS = [
    Jar(
        "org/apache/hadoop/hadoop-client-minicluster/3.3.6/hadoop-client-minicluster-3.3.6.jar",
        37489117,
        "d646aee592187c5c360bc66f5710d242f16b04e9ad6dadbebd85283677c7687e",
    ),
    Jar(
        "org/bouncycastle/bcprov-jdk15on/1.70/bcprov-jdk15on-1.70.jar",
        5867298,
        "8f3c20e3e2d565d26f33e8d4857a37d0d7f8ac39b62a7026496fcab1bdac30d4",
    ),
    Jar(
        "org/bouncycastle/bcpkix-jdk15on/1.70/bcpkix-jdk15on-1.70.jar",
        963713,
        "e5b9cb821df57f70b0593358e89c0e8d7266515da9d088af6c646f63d433c07c",
    ),
    Jar(
        "org/bouncycastle/bcutil-jdk15on/1.70/bcutil-jdk15on-1.70.jar",
        482530,
        "52dc5551b0257666526c5095424567fed7dc7b00d2b1ba7bd52298411112b1d0",
    ),
    Jar(
        "javax/xml/bind/jaxb-api/2.3.1/jaxb-api-2.3.1.jar",
        128076,
        "88b955a0df57880a26a74708bc34f74dcaf8ebf4e78843a28b50eae945732b06",
    ),
    Jar(
        "javax/activation/activation/1.1.1/activation-1.1.1.jar",
        69409,
        "ae475120e9fcd99b4b00b38329bd61cdc5eb754eee03fe66c01f50e137724f99",
    ),
]


def client_classpath():
    return JarCache.of_user().for_servers.classpath(["hadoop"])


def daemon_classpath():
    jars = JarCache.of_user().for_servers
    hadoop = [*client_classpath(), *jars.fetch(_DAEMONS)]
    slf4j = jars.flink_jars()[-1]  # flink-dist has it
    return [own_jar("hadoop-daemons", jars, hadoop, Path(__file__).parent), *hadoop, *logging_jars(jars), slf4j]
