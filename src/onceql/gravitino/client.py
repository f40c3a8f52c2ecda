"""One metalake's catalogs, through the REST API."""

import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx

from onceql.model.findings import error
from onceql.model.jobs import Json
from onceql.model.objects import Options
from onceql.service import Service

_ACCEPT = {"Accept": "application/vnd.gravitino.v1+json"}


@dataclass(frozen=True)
class Registered:
    name: str
    provider: str
    properties: Options

    @property
    def in_use(self) -> bool:
        return self.properties.get("in-use") != "false"


class ClientCredentials(httpx.Auth):
    """OAuth2's grant for programs."""

    def __init__(self, issuer: Service, form: Options) -> None:
        self._issuer, self._form = issuer, {"grant_type": "client_credentials", **form}
        self._token, self._expires = "", 0.0

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if time.monotonic() > self._expires:
            answer = self._issuer.json_of(
                self._issuer.send("POST", self._issuer.address, repeatable=True, data=self._form)
            )
            if "access_token" not in answer:
                message = f"{self._issuer.address} gave no token: {answer.get('error')}."
                raise error("service", message, "check `oauth2` in onceql.toml.")
            self._token, self._expires = (
                answer["access_token"],
                time.monotonic() + float(answer.get("expires_in", 600)) / 2,
            )
        request.headers["Authorization"] = f"Bearer {self._token}"
        yield request


class Metalake:
    def __init__(self, service: Service, name: str) -> None:
        self._service, self.name, self.address = service, name, service.address
        self._path = f"/api/metalakes/{quote(name, safe='')}"

    def catalogs(self) -> dict[str, Registered] | None:
        """None if there is no such metalake."""
        if self._request("GET", self._path) is None:
            return None
        listed = (self._request("GET", f"{self._path}/catalogs", params={"details": "true"}) or {}).get("catalogs", ())
        return {
            each["name"]: Registered(each["name"], each["provider"], each.get("properties") or {}) for each in listed
        }

    def create(self) -> None:
        self._request("POST", "/api/metalakes", json={"name": self.name, "comment": "", "properties": {}})

    def create_catalog(self, catalog: Registered) -> None:
        self._request("POST", f"{self._path}/catalogs", json=_described(catalog))

    def alter_catalog(self, name: str, properties: Options, removed: list[str]) -> None:
        updates = [{"@type": "setProperty", "property": key, "value": value} for key, value in properties.items()]
        updates += [{"@type": "removeProperty", "property": key} for key in removed]
        self._request(
            "PUT", f"{self._path}/catalogs/{quote(name, safe='')}", repeatable=True, json={"updates": updates}
        )

    def _request(self, method: str, path: str, **arguments: Any) -> Json | None:
        """None for what a GET doesn't find. Some failures come with HTTP 200, so it goes by the code in the answer."""
        response = self._service.send(method, path, headers=_ACCEPT, **arguments)
        answer: Json = self._service.json_of(response)
        if method == "GET" and str(answer.get("type")).startswith("NoSuch"):
            return None
        if answer.get("code") != 0:
            reason = (
                str(answer.get("message", f"HTTP {response.status_code}")).rpartition("reason [")[2].removesuffix("]")
            )
            raise error("service", f"Gravitino at {self.address} refused {method} {path}: {reason}")
        return answer


def _described(catalog: Registered) -> Json:
    return {
        "name": catalog.name,
        "type": "relational",
        "provider": catalog.provider,
        "properties": dict(catalog.properties),
    }
