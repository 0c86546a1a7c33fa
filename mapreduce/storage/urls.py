"""From a URL to its fsspec file system, and from that system's failures to messages."""

import os
import re
import time
from collections.abc import Callable
from typing import Any, NoReturn

lazy import aiohttp

from mapreduce.errors import Error, Explaining, missing_extra, require
from mapreduce.storage.store import shown

WILDCARD = re.compile(r"[*?[]")
HTTP = ("http://", "https://")
NO_RANGES = "its server does not serve ranges; pipe it in"
_SSH = ("sftp://", "ssh://")
_OBJECT_STORES = {"s3", "gs", "abfs"}  # s3fs, gcsfs and adlfs, under any of their schemes
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}
_RETRY_SECONDS = (0.1, 0.5, 2, 5)
_SECRET_VARIABLE = re.compile("KEY|SECRET|TOKEN|PASSWORD")


def is_object_store(system: Any) -> bool:
    """Say whether files appear whole when they are closed, and folders are only prefixes."""
    protocols = [system.protocol] if isinstance(system.protocol, str) else system.protocol
    return not _OBJECT_STORES.isdisjoint(protocols)


def retrying[T](url: str, request: Callable[[], T]) -> T:
    """Repeat a read over HTTP that may well work next time. Object stores' clients do their own."""
    for seconds in _RETRY_SECONDS if url.startswith(HTTP) else ():
        try:
            return request()
        except Exception as error:
            if not _is_transient(error.__cause__ if type(error) is FileNotFoundError else error):
                raise
        time.sleep(seconds)
    return request()


def _is_transient(error: BaseException | None) -> bool:
    if isinstance(error, aiohttp.ClientResponseError):
        return error.status in _TRANSIENT_STATUSES
    dropped = aiohttp.ClientPayloadError | aiohttp.ServerDisconnectedError | aiohttp.ClientOSError
    return isinstance(error, dropped) and not isinstance(error, aiohttp.ClientConnectorError)


class attempting(Explaining):
    """Turns any exception into an `Error` that names the action and the URL."""

    def __init__(self, action: str, url: str) -> None:
        self._action, self._url = action, url

    def explain(self, error: Exception) -> NoReturn:
        reason = _reason(error, self._url)
        raise Error(f"cannot {self._action} {shown(self._url)}: {reason}") from None


class reaching(attempting):
    """An `attempting` whose `with` gives the file system of `url`, and its path there."""

    def __enter__(self) -> tuple[Any, str]:
        fsspec = require("fsspec", "s3")
        # Other processes write too, so a cached listing is soon wrong. SFTP caches none, and
        # would pass the option on to paramiko.
        options: dict[str, Any]
        options = {} if self._url.startswith(_SSH) else {"use_listings_cache": False}
        if self._url.startswith(HTTP):  # `retrying` does it, and for a file's size too
            options["retries"] = 0
        with attempting(self._action, self._url):
            try:
                system, path = fsspec.url_to_fs(self._url, **options)
            except ImportError:
                if self._url.startswith(("s3://", "s3a://")):
                    raise missing_extra("s3fs", "s3") from None
                raise
        return system, path


def _reason(error: Exception, url: str) -> str:
    """Say what went wrong, without the credentials that a library may have quoted."""
    if isinstance(error, NotImplementedError):
        return "that kind of URL does not allow it"
    if isinstance(error, ValueError) and "support range requests" in str(error):
        return NO_RANGES
    if type(error).__name__ == "NoCredentialsError":
        return "found no credentials; give some, or for a public bucket set FSSPEC_S3_ANON=true"
    if isinstance(error, FileNotFoundError):  # which fsspec makes of any failure over HTTP
        if status := getattr(error.__cause__, "status", None):
            return f"the server answers with status {status}"
        if not isinstance(error.__cause__, OSError):
            return "there is no such file or bucket; check the name"
        error = error.__cause__
    reason = shown(str(error)) if shown(url) == url and str(error) else type(error).__name__
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value.strip()) >= 8:
            reason = reason.replace(value.strip(), f"${name}")
    is_refusal = isinstance(error, PermissionError) or "Credentials" in type(error).__name__
    return f"{reason}; check the credentials, and what they allow" if is_refusal else reason
