"""A cluster whose own REST endpoint asks each client for a certificate."""

import ssl

import httpx
import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12
from stock_cluster import StockCluster
from support import BLACKHOLE, Folder, verdicts

pytestmark = pytest.mark.long

PASSWORD = "store-secret"
COUNTING = "INSERT INTO gone SELECT k, COUNT(*) FROM made GROUP BY k"


class ClusterWithTls(StockCluster):
    def __init__(self, folder, jars, authority):
        stores = {f"{store}{part}": value for store in ("keystore", "truststore") for part, value in self._store(store)}
        own = {"enabled": True, "authentication-enabled": True, "key-password": PASSWORD, **stores}
        settings = {f"security.ssl.rest.{key}": value for key, value in own.items()}
        # Flink's default ciphers may need an RSA key.
        settings["security.ssl.algorithms"] = "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"
        super().__init__(folder, jars, settings=settings)
        self._authority, self._tls = authority, ssl.create_default_context()
        authority.configure_trust(self._tls)
        authority.issue_cert("tests").configure_cert(self._tls)

    @staticmethod
    def _store(name):
        return ("", f"{name}.p12"), ("-password", PASSWORD)

    @property
    def url(self):
        return f"https://{self.address}"

    def get(self, path):
        return httpx.get(self.url + path, trust_env=False, verify=self._tls).json()

    def _configure(self):
        super()._configure()
        own, locked = self._authority.issue_cert("127.0.0.1"), serialization.BestAvailableEncryption(PASSWORD.encode())
        key = serialization.load_pem_private_key(own.private_key_pem.bytes(), None)
        leaf, root = (
            x509.load_pem_x509_certificate(pem.bytes()) for pem in (own.cert_chain_pems[0], self._authority.cert_pem)
        )
        (self.folder / "keystore.p12").write_bytes(
            pkcs12.serialize_key_and_certificates(b"own", key, leaf, None, locked)
        )
        trusted = [pkcs12.PKCS12Certificate(root, b"authority")]
        (self.folder / "truststore.p12").write_bytes(pkcs12.serialize_java_truststore(trusted, locked))


def certificate_files(authority):
    issued = authority.issue_cert("deployer")
    return {"client.pem": issued.cert_chain_pems[0].bytes(), "client.key": issued.private_key_pem.bytes()}


def test_a_job_is_deployed_and_upgraded_only_with_a_certificate_that_the_cluster_trusts(server, tmp_path):
    (cluster := server(ClusterWithTls, tmp_path / "cluster", authority=(authority := trustme.CA()))).start()
    files = {
        "onceql.toml": f"""
            [env.team]
            flink = {{ url = "{cluster.url}", ca = "ca.pem" }}
            savepoints = "file:{tmp_path}/savepoints"
            set = {{ "execution.checkpointing.interval" = "2 s" }}
        """,
        "ca.pem": authority.cert_pem.bytes(),
        "tables.sql": f"""
            CREATE TABLE made (k INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1');
            CREATE TABLE gone (k INT, n BIGINT) {BLACKHOLE};
        """,
        "counting.sql": COUNTING,
    }
    project = Folder(tmp_path / "project", "--env", "team").write(files | certificate_files(trustme.CA()))
    assert "`certificate`" in project.refusal("plan")["fix"]
    project.edit("onceql.toml", 'ca = "ca.pem"', 'ca = "ca.pem", certificate = "client.pem", key = "client.key"')
    assert "`certificate`" in project.refusal("plan")["fix"]

    project.write(certificate_files(authority)).apply()
    assert project.rows("SELECT 1") == [(1,)]
    project.write({"counting.sql": f"SET 'parallelism.default' = '2'; {COUNTING}"})
    assert verdicts(project.apply()) == [("counting", "exact")]
    assert project.job("counting")["state"] == "RUNNING"
