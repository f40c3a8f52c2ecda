"""A metastore that asks for Kerberos, and acts as each client. It is started as the sandbox's is."""

import json
import os
import sys
from pathlib import Path

import jpype


def hive(name):
    return jpype.JClass(f"org.apache.hadoop.hive.metastore.{name}")


def thrift(name):
    return jpype.JClass(f"org.apache.thrift.{name}")


def serve():
    given, settings = json.loads(Path("server.json").read_bytes()), hive("conf.MetastoreConf").newMetastoreConf()
    for key, value in given.items():
        settings.set(key, str(value))
    login = given["metastore.kerberos.keytab.file"], given["metastore.kerberos.principal"]
    sasl = hive("security.HadoopThriftAuthBridge").getBridge().createServer(*login, "")
    hive("txn.TxnDbUtil").prepDb(settings)
    handler = hive("HiveMetaStore$HMSHandler")("onceql", settings, False)
    tokens = hive("security.MetastoreDelegationTokenManager")()
    tokens.startDelegationTokenSecretManager(settings, handler)
    sasl.setSecretManager(tokens.getSecretManager())
    processor = hive("api.ThriftHiveMetastore$Processor")(hive("RetryingHMSHandler").getProxy(settings, handler, False))
    address = jpype.JClass("java.net.InetSocketAddress")("127.0.0.1", given["metastore.thrift.port"])
    arguments = thrift("server.TThreadPoolServer$Args")(thrift("transport.TServerSocket")(address))
    arguments.processor(sasl.wrapProcessor(processor))
    properties = hive("utils.MetaStoreUtils").getMetaStoreSaslProperties(settings, False)
    arguments.transportFactory(sasl.createTransportFactory(properties))
    thrift("server.TThreadPoolServer")(arguments).serve()


if __name__ == "__main__":
    jpype.startJVM("-Xrs", *sys.argv[2:], jvmpath=sys.argv[1])
    try:
        serve()
    except jpype.JException as failure:
        print(failure.stacktrace(), flush=True)
        os._exit(1)
