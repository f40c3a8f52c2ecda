"""The API server as its admin reaches it, in plain JSON."""

import base64
import json
import ssl

import httpx
import yaml


class Admin:
    def __init__(self, url, authority, token, kubeconfig):
        self._url, self._authority = url, authority
        self.http = httpx.Client(
            base_url=url,
            verify=ssl.create_default_context(cadata=authority.decode()),
            headers={"Authorization": f"Bearer {token}"},
            trust_env=False,
            timeout=60,
        )
        self.kubeconfig = self.write_kubeconfig(kubeconfig, token, "default")

    def write_kubeconfig(self, path, token, namespace):
        cluster = {"server": self._url, "certificate-authority-data": base64.b64encode(self._authority).decode()}
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
            "current-context": "test",
        }
        path.touch(0o600)
        path.write_text(yaml.safe_dump(content))
        return path

    def answers(self, path):
        try:
            return self.http.get(path).is_success
        except httpx.TransportError:
            return False

    def find(self, path):
        response = self.http.get(path)
        return None if response.status_code == httpx.codes.NOT_FOUND else _checked(response)

    def create(self, path, body):
        return _checked(self.http.post(path, json=body))

    def patch(self, path, body):
        headers = {"Content-Type": "application/merge-patch+json"}
        return _checked(self.http.patch(path, content=json.dumps(body), headers=headers))

    def delete_at_once(self, path, uid):
        _checked(self.http.request("DELETE", path, json={"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}))


class RefusalError(Exception):
    def __init__(self, response):
        super().__init__(f"{response.request.method} {response.url.path}: {response.status_code} {response.text}")


def _checked(response):
    if not response.is_success:
        raise RefusalError(response)
    return response.json()
