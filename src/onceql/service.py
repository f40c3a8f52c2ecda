"""A server that speaks HTTP. Every call has a time-out, and every failure names the address."""

import re
import ssl
import time
from collections import Counter
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, retry_if_result, wait_exponential

from onceql.logs import get_logger
from onceql.model.findings import Finding, OnceqlError, error

_SECONDS = 30
_ATTEMPTS = 4
FAILOVER_SECONDS = 150  # ZooKeeper alone takes a minute to miss a dead leader
_PASSING = (httpx.codes.BAD_GATEWAY, httpx.codes.SERVICE_UNAVAILABLE, httpx.codes.GATEWAY_TIMEOUT)
# How often in a minute the same request with the same answer is logged. Flink's client polls for rows by POST.
_LOGGED_GETS, _LOGGED_OTHERS = 2, 20
_TLS_FIXES = {
    "CERTIFICATE_VERIFY_FAILED": "name its authority's certificate as `ca`.",
    "ALERT_(HANDSHAKE_FAILURE|(BAD_)?CERTIFICATE|UNKNOWN_CA)": "name a `certificate` that it trusts, and its `key`.",
}

_log = get_logger(__name__)


class UnreachableError(OnceqlError):
    """No answer came. A request that changes something may still have been carried out."""


class RefusedError(OnceqlError):
    """The server doesn't take the login, or doesn't let it do that."""

    def __init__(self, finding: Finding, response: httpx.Response) -> None:
        super().__init__(finding)
        self.response = response


class BearerAuth(httpx.Auth):
    def __init__(self, token: str) -> None:
        self._token = token.strip()  # as a file or a Kubernetes secret ends it

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        request.headers["Authorization"] = f"Bearer {self._token}"
        yield request


class LoggingClient(httpx.Client):
    """Logs each request with its answer and its time, but not all the repeats of one that polls."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._repeats: Counter[str] = Counter()
        self._counting_since = time.monotonic()

    def send(self, request: httpx.Request, **settings: Any) -> httpx.Response:
        started = time.monotonic()
        try:
            response = super().send(request, **settings)
        except httpx.HTTPError as fault:
            self._log_request(request, type(fault).__name__, started)
            raise
        self._log_request(request, str(response.status_code), started)
        return response

    def _log_request(self, request: httpx.Request, answer: str, started: float) -> None:
        now = time.monotonic()
        if now - self._counting_since > 60:
            self._repeats, self._counting_since = Counter(), now
        line = f"{request.method} {request.url.copy_with(userinfo=b'', query=None, fragment=None)}: {answer}"
        self._repeats[line] += 1
        most = _LOGGED_GETS if request.method == "GET" else _LOGGED_OTHERS
        if self._repeats[line] <= most:
            note = " (repeats are left out for up to a minute)" if self._repeats[line] == most else ""
            _log.debug("%s in %.0f ms%s", line, (now - started) * 1000, note)


class Service:
    def __init__(
        self,
        title: str,
        url: str,
        auth: httpx.Auth | None = None,
        tls: ssl.SSLContext | None = None,
        fails_over: bool = False,
        if_refused: str = "check the login that onceql.toml gives for it.",
    ) -> None:
        """A server that `fails_over` is waited for if it goes away in mid-command, or says that it elects a leader."""
        self.title, self._fails_over, self._if_refused = title, fails_over, if_refused
        self._has_answered = False
        self._down_since: float | None = None
        try:
            given = httpx.URL(url)
        except httpx.InvalidURL:
            given = httpx.URL()
        if given.scheme not in ("http", "https") or not given.host:
            raise error(
                "settings", f"The address of {title} is no URL.", "write it as http://host:port, or with https."
            )
        if given.userinfo:
            raise error("settings", f"The address of {title} holds a login.", "give it as `user` and `password`.")
        self.url = given
        self.is_plain = not auth and given.scheme == "http" and given.path == "/"
        # No proxy: these are a team's own servers. Loading the certificates is slow, so only https does it.
        verify = tls or (given.scheme == "https" and ssl.create_default_context())
        self.client = LoggingClient(
            base_url=self.url, auth=auth, verify=verify, trust_env=False, timeout=_SECONDS, follow_redirects=True
        )

    @property
    def address(self) -> str:
        return str(self.url).rstrip("/")

    def send(self, method: str, path: str, repeatable: bool = False, **arguments: Any) -> httpx.Response:
        """A GET is tried again, and so is what is `repeatable`."""
        retrying = Retrying(
            retry=retry_if_exception_type((httpx.NetworkError, httpx.RemoteProtocolError, httpx.TimeoutException))
            | retry_if_result(lambda response: response.status_code in _PASSING),
            stop=lambda attempt: not (repeatable or method == "GET") or self._gives_up(attempt),
            wait=wait_exponential(0.2, max=2),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        try:
            response: httpx.Response = retrying(self.client.request, method, path, **arguments)
        except (httpx.LocalProtocolError, UnicodeError):  # these quote the header
            raise error("settings", f"The login for {self.title} holds a character that HTTP can't carry.") from None
        except httpx.HTTPError as fault:
            fixes = (fix for sign, fix in _TLS_FIXES.items() if re.search(sign, str(fault)))
            fix = next(fixes, "see that it runs, and at that address.")
            message = f"{self.title} doesn't answer at {self.address}: {str(fault) or type(fault).__name__}."
            raise UnreachableError(Finding("service", message, fix)) from fault
        if response.status_code in _PASSING:
            message = f"{self.title} doesn't answer at {self.address}: {response.reason_phrase}."
            raise UnreachableError(Finding("service", message, "see that it runs, and at that address."))
        self._has_answered, self._down_since = True, None
        if response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            message = f"{self.title} at {self.address} refused {method} {path}: {response.reason_phrase}."
            raise RefusedError(Finding("service", message, self._if_refused), response)
        return response

    def _gives_up(self, attempt: RetryCallState) -> bool:
        assert attempt.outcome
        fault = attempt.outcome.exception()
        is_electing = not fault and "leader election" in attempt.outcome.result().text
        if self._fails_over and (self._has_answered or is_electing):
            self._down_since = self._down_since or time.monotonic()  # so that all calls in one outage share the wait
            return time.monotonic() - self._down_since > FAILOVER_SECONDS
        return attempt.attempt_number >= _ATTEMPTS or isinstance(fault, httpx.TimeoutException)

    def json_of(self, response: httpx.Response, shape: type = dict) -> Any:
        """A failure is an object, whatever `shape` a success has."""
        with suppress(ValueError):
            if isinstance(answer := response.json(), dict if response.is_error else shape):
                return answer
        message = f"What answers at {self.address} is not {self.title}: HTTP {response.status_code}, without its JSON."
        raise UnreachableError(Finding("service", message, "see that it runs, and at that address."))


def tls_context(root: Path, ca: str | None, certificate: str | None, key: str | None) -> ssl.SSLContext | None:
    """Paths start at the project."""
    if not (ca or certificate):
        return None
    try:
        context = ssl.create_default_context(cafile=ca and root / ca)
        if certificate:
            context.load_cert_chain(root / certificate, key and root / key)
    except OSError as fault:
        files = ", ".join(filter(None, (ca, certificate, key)))
        raise error("settings", f"Can't use {files}: {fault}.", "name files in the PEM format.") from fault
    return context
