"""MIT's KDC, with a realm of its own."""

import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed

from hadoop_cluster.processes import serving
from onceql.sandbox.servers.ports import HOST, choose_ports, is_free

NAME = "ONCEQL.TEST"
_CLIENTS = """\
[libdefaults]
default_realm = {name}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1
forwardable = true

[realms]
{name} = {{
  kdc = {address}
}}
"""
_SERVER = """\
[kdcdefaults]
kdc_listen = {address}
kdc_tcp_listen = {address}

[realms]
{name} = {{
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
  max_renewable_life = 7d
}}

[logging]
default = FILE:{folder}/kdc.log
"""


@dataclass(frozen=True)
class Realm:
    """A principal may be given with or without the realm's name. It is created at first use."""

    folder: Path
    name = NAME

    @property
    def krb5_conf(self):
        return self.folder / "krb5.conf"

    @property
    def variables(self):
        return {"KRB5_CONFIG": str(self.krb5_conf), "KRB5_KDC_PROFILE": str(self.folder / "kdc.conf")}

    def keytab(self, principal, *others):
        """The file is named for the first."""
        file = self.folder / f"{principal.partition('@')[0].replace('/', '.')}.keytab"
        if not file.exists():
            for each in (principal, *others):
                self.run("kadmin.local", "add_principal", "-randkey", each)
                self.run("kadmin.local", "ktadd", "-norandkey", "-k", file, each)
        return file

    def ticket_cache(self, principal, lifetime="1h"):
        """`lifetime` is as `kinit -l` takes it, such as `2s`."""
        file = self.folder / f"{secrets.token_hex(4)}.ccache"
        self.run("kinit", "-k", "-t", self.keytab(principal), "-l", lifetime, "-c", f"FILE:{file}", principal)
        return file

    def expired_ticket_cache(self, principal):
        file = self.ticket_cache(principal, "1s")
        asking = [_found("klist"), "-s", "-c", file]
        waiting = Retrying(retry=retry_if_result(bool), stop=stop_after_delay(30), wait=wait_fixed(0.2))
        waiting(lambda: subprocess.run(asking, env=self.variables).returncode == 0)
        return file

    def run(self, program, *arguments):
        done = subprocess.run([_found(program), *arguments], env=self.variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout


@contextmanager
def realm(folder):
    made = Realm(Path(folder).absolute() / "kdc")
    made.folder.mkdir(parents=True)
    port = choose_ports(["kdc"], {})["kdc"]
    values = {"name": NAME, "address": f"{HOST}:{port}", "folder": made.folder}
    made.krb5_conf.write_text(_CLIENTS.format(**values))
    (made.folder / "kdc.conf").write_text(_SERVER.format(**values))
    made.run("kdb5_util", "create", "-s", "-P", secrets.token_hex(8))
    with serving([_found("krb5kdc"), "-n"], made.folder, lambda: not is_free(port), made.variables):
        yield made


def _found(program):
    """The servers are in the `sbin` beside a folder of the PATH."""
    folders = [*map(Path, os.get_exec_path()), Path(__file__).parents[2] / ".tools/bin"]
    path = os.pathsep.join(str(each) for folder in folders for each in (folder, folder.parent / "sbin"))
    found = shutil.which(program, path=path)
    assert found, f"{program} is not installed. Run `make programs`."
    return found
