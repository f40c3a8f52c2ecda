"""A container's volumes and variables. A folder stands for its file system, so paths have to be translated."""

import base64
import re
from pathlib import Path

from onceql.sandbox.servers.ports import HOST


class MissingError(Exception):
    """The container can't start without it, and the pod waits."""


class Inputs:
    def __init__(self, manifest, root, admin):
        self.root, self._manifest, self._admin = root, manifest, admin
        self._container = manifest["spec"]["containers"][0]
        self._volumes = {volume["name"]: volume for volume in manifest["spec"].get("volumes", [])}
        mounts = self._container.get("volumeMounts", [])
        # The account's token comes by KUBECONFIG instead.
        self._mounts = [mount for mount in mounts if not mount["name"].startswith("kube-api-access-")]
        self.places = {mount["mountPath"].rstrip("/"): self._place_of(mount) for mount in self._mounts}

    def translate(self, text):
        """Put the real place for each mount path that begins a path, or the path of a URL."""
        paths = "|".join(map(re.escape, sorted(self.places, key=len, reverse=True)))
        pattern = rf"(?:(?<=://)|(?<![\w./-]))({paths})(?![\w.-])"
        return re.sub(pattern, lambda found: str(self.places[found[1]]), text) if paths else text

    def mount(self):
        for mount in self._mounts:
            try:
                self._mount(mount, self._volumes[mount["name"]], self.places[mount["mountPath"].rstrip("/")])
            except MissingError as missing:
                raise MissingError(f'MountVolume.SetUp failed for volume "{mount["name"]}" : {missing}') from None

    def variables(self):
        found = {}
        for source in self._container.get("envFrom", []):
            kind = "secret" if "secretRef" in source else "configMap"
            content = self._read(kind, source[f"{kind}Ref"])
            found |= {source.get("prefix", "") + key: value.decode() for key, value in content.items()}
        for variable in self._container.get("env", []):
            if "valueFrom" not in variable:
                found[variable["name"]] = expand(variable.get("value", ""), found)
            elif (value := self._value_from(variable["valueFrom"])) is not None:
                found[variable["name"]] = value
        return found

    def _place_of(self, mount):
        if host := self._volumes[mount["name"]].get("hostPath"):
            return Path(host["path"], mount.get("subPath", ""))
        return self.root / mount["mountPath"].lstrip("/")

    def _mount(self, mount, volume, place):
        if host := volume.get("hostPath"):
            if host.get("type") == "DirectoryOrCreate":
                place.mkdir(parents=True, exist_ok=True)
            elif host.get("type") in ("Directory", "File") and not Path(host["path"]).exists():
                raise MissingError(f"hostPath type check failed: {host['path']} is not a {host['type'].lower()}")
            return
        files = {Path(name): content for name, content in self._files_of(volume).items()}
        within = Path(mount.get("subPath", ""))
        if within not in files:
            place.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            if name.is_relative_to(within):
                (file := place / name.relative_to(within)).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)

    def _files_of(self, volume):
        if "emptyDir" in volume:
            return {}
        if "projected" in volume:
            parts = map(self._files_of, volume["projected"]["sources"])
            return {name: content for part in parts for name, content in part.items()}
        if not (kind := next((kind for kind in ("secret", "configMap") if kind in volume), None)):
            raise MissingError(f"the stand-in for the kubelet has no such kind of volume: {volume}")
        source = volume[kind]
        content = self._read(kind, source)
        if not (items := source.get("items")):
            return content
        if (absent := [item["key"] for item in items if item["key"] not in content]) and not source.get("optional"):
            raise MissingError(f"references non-existent {kind.lower()} key: {absent[0]}")
        return {item["path"]: content[item["key"]] for item in items if item["key"] in content}

    def _value_from(self, source):
        if "fieldRef" in source:
            return self._field(source["fieldRef"]["fieldPath"])
        if not (kind := next((kind for kind in ("secret", "configMap") if f"{kind}KeyRef" in source), None)):
            raise MissingError(f"the stand-in for the kubelet has no such kind of variable: {source}")
        reference = source[f"{kind}KeyRef"]
        if (value := self._read(kind, reference).get(reference["key"])) is not None:
            return value.decode()
        if reference.get("optional"):
            return None
        where = f"{kind[0].upper()}{kind[1:]} {self._manifest['metadata']['namespace']}/{reference['name']}"
        raise MissingError(f"couldn't find key {reference['key']} in {where}")

    def _field(self, path):
        if path.startswith("status."):  # all are addresses, and Flink tells its peers to dial the pod's
            return HOST
        part, field, key = re.fullmatch(r"(\w+)\.(\w+)(?:\['(.+)'])?", path).groups()
        return self._manifest[part].get(field, {}).get(key, "") if key else self._manifest[part][field]

    def _read(self, kind, reference):
        """Return the bytes of a Secret or a ConfigMap, by key."""
        name, namespace = reference.get("secretName") or reference["name"], self._manifest["metadata"]["namespace"]
        if not (found := self._admin.find(f"/api/v1/namespaces/{namespace}/{kind.lower()}s/{name}")):
            if reference.get("optional"):
                return {}
            raise MissingError(f'{kind.lower()} "{name}" not found')
        encoded = found.get("data" if kind == "secret" else "binaryData", {})
        plain = {key: value.encode() for key, value in found.get("data", {}).items()}
        return plain | {key: base64.b64decode(value) for key, value in encoded.items()}


def expand(text, variables):
    """Kubernetes replaces `$(NAME)`, and takes `$$` for `$`."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables.get(found[1], found[0]) if found[1] else "$", text)
