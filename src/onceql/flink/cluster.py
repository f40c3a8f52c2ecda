"""A Flink session cluster, through its REST API."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

import httpx
from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed

from onceql.flink.errors import root_cause
from onceql.model.findings import OnceqlError, error
from onceql.model.jobs import JobStatus, Json
from onceql.model.objects import Options

_SAVEPOINT_SECONDS = 3600  # Flink's own checkpoint timeout ends the wait sooner


class Cluster:
    def __init__(self, url: str) -> None:
        self.url = httpx.URL(url)
        # No proxy: Flink's own client, which submits the jobs, takes none either.
        self._http = httpx.Client(base_url=url, trust_env=False, timeout=30)

    def submission_settings(self, jars: list[Path]) -> Options:
        """Ships only the jars that it lacks: each one shipped costs the cluster metaspace."""
        shipped = ";".join("'" + jar.as_uri() + "'" for jar in jars if jar.name not in self._own_jars)
        return {
            "execution.target": "remote",
            "execution.attached": "false",
            "rest.address": self.url.host,
            "rest.port": str(self.url.port or 80),
            "rest.retry.max-attempts": "3",
            "pipeline.jars": shipped,
        }

    @cached_property
    def _own_jars(self) -> set[str]:
        return {
            PurePath(jar).name for jar in (self._request("GET", "/jobmanager/environment") or {}).get("classpath", ())
        }

    def setting(self, *spellings: str) -> str | None:
        """From its own configuration."""
        entries: Any = self._request("GET", "/jobmanager/config") or ()
        return next((str(each["value"]) for each in entries if each["key"] in spellings), None)

    def jobs(self) -> list[JobStatus]:
        overview = self._request("GET", "/jobs/overview") or {"jobs": []}
        return [JobStatus(job["jid"], job["name"], job["state"]) for job in overview["jobs"]]

    def job(self, job_id: str) -> JobStatus | None:
        job = self._request("GET", f"/jobs/{job_id}")
        if job is None:
            return None
        if job["state"] == "INITIALIZING":  # it answers nothing else yet
            return JobStatus(job_id, job["name"], job["state"])
        checkpoints = self._request("GET", f"/jobs/{job_id}/checkpoints") or {"counts": {"completed": 0}}
        exceptions = self._request("GET", f"/jobs/{job_id}/exceptions", params={"maxExceptions": 1000}) or {}
        failures = exceptions.get("exceptionHistory", {}).get("entries", [])
        trace = failures[0]["stacktrace"] if failures else exceptions.get("root-exception")
        restarts = len(failures) - (job["state"] == "FAILED" and bool(failures))
        cause = root_cause(trace) if trace else None
        counts = checkpoints["counts"]
        running = job["state"] == "RUNNING" and all(
            each["status"] in ("RUNNING", "FINISHED") for each in job["vertices"]
        )
        return JobStatus(
            job_id,
            job["name"],
            job["state"],
            counts["completed"],
            restarts,
            cause,
            bool(counts.get("restored")),
            running,
            counts.get("in_progress", 0),
        )

    def ask_for_checkpoint(self, job_id: str) -> None:
        """Saves waiting for a long interval. A job that is not ready declines."""
        with suppress(OnceqlError):
            self._request("POST", f"/jobs/{job_id}/checkpoints", json={})

    def latest_checkpoint(self, job_id: str) -> str | None:
        latest = (self._request("GET", f"/jobs/{job_id}/checkpoints") or {}).get("latest", {})
        kept = [each for each in (latest.get("completed"), latest.get("savepoint")) if each and not each["discarded"]]
        return str(max(kept, key=lambda each: each["id"])["external_path"]) if kept else None

    def plan_of(self, job_id: str) -> Json:
        plan: Json = (self._request("GET", f"/jobs/{job_id}/plan") or {}).get("plan", {"nodes": []})
        return plan

    def dispose_of(self, savepoint: str) -> None:
        self._request("POST", "/savepoint-disposal", json={"savepoint-path": savepoint})

    def cancel(self, job_id: str) -> None:
        """Returns once it has stopped, and all that the cluster says of it is from after that."""
        self._request("PATCH", f"/jobs/{job_id}", params={"mode": "cancel"})
        self._await_end(job_id)
        # Answers are cached, and nothing shows their age. An old one could miss the job's last checkpoint.
        time.sleep((self._request("GET", "/config") or {}).get("refresh-interval", 3000) / 1000)

    def savepoint(self, job_id: str, folder: str, stop: bool) -> str:
        """In the canonical format, which any state backend reads and which we can rewrite."""
        if stop:
            request = (
                self._request("POST", f"/jobs/{job_id}/stop", json={"targetDirectory": folder, "drain": False}) or {}
            )
        else:
            request = self._request("POST", f"/jobs/{job_id}/savepoints", json={"target-directory": folder}) or {}
        path = f"/jobs/{job_id}/savepoints/{request.get('request-id')}"
        outcome = _poll(lambda: (self._request("GET", path) or {}).get("operation"), _SAVEPOINT_SECONDS) or {}
        if location := outcome.get("location"):
            if stop:
                self._await_end(job_id)
            return str(location)
        trace = outcome.get("failure-cause", {}).get("stack-trace", "it took too long")
        raise error("job", f"The job {job_id} took no savepoint: {root_cause(trace)}.")

    def _await_end(self, job_id: str) -> None:
        if not _poll(lambda: not ((status := self.job(job_id)) and status.active)):
            raise error("job", f"The job {job_id} won't stop.", "look at it on Flink's web page.")

    def _request(self, method: str, path: str, **arguments: Any) -> Json | None:
        """None for what the cluster doesn't know."""
        try:
            response = self._http.request(method, path, **arguments)
            if response.status_code == httpx.codes.NOT_FOUND:
                return None
            answer: Json = response.json()
        except (httpx.HTTPError, ValueError) as fault:
            message = f"No Flink cluster answers at {self.url.host}:{self.url.port}: {fault}."
            raise error("service", message, "see that it runs; `onceql up` starts the sandbox's.") from fault
        if response.is_error:
            raise error("service", f"Flink refused {method} {path}: {root_cause(answer['errors'][-1])}")
        return answer


def _poll(question: Callable[[], Any], seconds: float = 60) -> Any:
    """Its first true answer, or None when patience runs out."""
    return Retrying(
        retry=retry_if_result(lambda answer: not answer),
        stop=stop_after_delay(seconds),
        wait=wait_fixed(0.1),
        retry_error_callback=lambda _: None,
    )(question)
