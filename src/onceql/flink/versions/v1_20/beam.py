"""Two faults of Beam, which runs Python functions for Flink.

It tells a worker to call its task on loopback, and then listens on every address of the machine. And it logs the
worker's environment variables, which are the TaskManager's, and may hold its keys.
"""

import re
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from onceql.flink.jvm import java
from onceql.model.findings import error

_SERVERS = "org/apache/beam/sdk/fn/server/ServerFactory$InetSocketAddressServerFactory.class"
_WORKERS = "org/apache/beam/runners/fnexecution/control/DefaultJobBundleFactory"
_ENVIRONMENT_IN_A_MESSAGE = re.compile(rb"((?:Closing|Expiring) environment|cleaning up servers) \{}")
_ASM = "org.apache.flink.shaded.asm9.org.objectweb.asm"


def copy_mended(jar: Path, target: Path) -> None:
    with ZipFile(jar) as stock, ZipFile(target, "w") as copy:
        for entry in stock.infolist():
            content = stock.read(entry)
            if entry.filename == _SERVERS:
                content = _binding_its_host(content)
            elif entry.filename.startswith(_WORKERS):
                content = _ENVIRONMENT_IN_A_MESSAGE.sub(rb"\1 ..", content)  # as long as it was
            copy.writestr(entry, content, ZIP_DEFLATED, compresslevel=1)


def _binding_its_host(class_file: bytes) -> bytes:
    """Turn `forPort(address.getPort())` into `forAddress(address)`."""
    tree, writer = java(f"{_ASM}.tree.ClassNode")(), java(f"{_ASM}.ClassWriter")(0)
    java(f"{_ASM}.ClassReader")(java("java.io.ByteArrayInputStream")(class_file)).accept(tree, 0)
    calls = [
        (method, call)
        for method in tree.methods
        for call in method.instructions.toArray()
        if getattr(call, "name", "") == "forPort" and getattr(call.getPrevious(), "name", "") == "getPort"
    ]
    if not calls:
        raise error("internal", f"Python functions can't be kept on loopback: found no `forPort` in {_SERVERS}.")
    for method, call in calls:
        method.instructions.remove(call.getPrevious())
        call.name, call.desc = "forAddress", call.desc.replace("(I)", "(Ljava/net/SocketAddress;)")
    tree.accept(writer)
    return bytes(writer.toByteArray())
