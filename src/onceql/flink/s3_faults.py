"""Who it is that can't reach S3: this process, the cluster, Hadoop or a metastore. Each has another remedy."""

import re

from onceql.model.findings import Finding

_OF_HADOOP = re.compile(r'No FileSystem for scheme "s3[an]?"|Class \S+\.S3AFileSystem not found')


def s3_fault_in(messages: str) -> Finding | None:
    if found := re.search(r"onceql has no login for (\S+)", messages):
        message = f"Flink looks at the files in {found[1]} as it plans, and this machine has no login to that."
        fix = 'give "s3.access-key" and "s3.secret-key" under the environment\'s `set` in onceql.toml.'
        return Finding("settings", message, fix)
    if found := re.search(r"Could not find a file system implementation for scheme '(s3a?)'", messages):
        fix = (
            "on each of its machines, copy opt/flink-s3-fs-hadoop-*.jar to plugins/s3/, "
            "give the endpoint and the keys in its config.yaml, and restart it."
        )
        return Finding("preflight", f"The cluster has no plugin for {found[1]}:// paths.", fix)
    if re.search("NoSuchBucket|UnknownStoreException", messages):
        named = re.search(r"\bs3[an]?://([\w.-]+)", messages)
        message = f"There is no bucket `{named[1]}`." if named else "The bucket doesn't exist."
        return Finding("preflight", message, "create it, or correct the path or the endpoint.")
    if _OF_HADOOP.search(messages):
        if "MetaException" in messages:
            fix = (
                "write s3a://, and give the metastore hadoop-aws, with the endpoint and the keys in its core-site.xml."
            )
            return Finding("service", "The metastore has no file system for S3.", fix)
        fix = (
            "write s3a://, list org.apache.hadoop:hadoop-aws:3.3.6 under `jars`, "
            "and give the endpoint and the keys in the core-site.xml of `hadoop_conf_dir`."
        )
        return Finding("jar", "These files are reached through Hadoop, which has no file system for S3 here.", fix)
    return None
