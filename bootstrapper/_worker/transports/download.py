"""A file at a URL, as the source of an upload. A failure names the host alone, since a URL may be signed."""

import os
import ssl
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from http import HTTPStatus
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

import urllib3
from urllib3 import exceptions

from bootstrapper import __version__
from bootstrapper._shared.deadline import Deadline, retry_after
from bootstrapper._shared.drivers.command_line.put import is_http
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.proxies import proxy_for
from bootstrapper._worker.transports.cloud_tls import cloud_context
from bootstrapper._worker.transports.read_ahead import read_ahead
from bootstrapper._worker.transports.upload_source import CHUNK_BYTES, Stream

_TIMEOUT = urllib3.Timeout(connect=10, read=60)
# How long a server that is down or busy is tried.
_PATIENCE_SECONDS = 10.0
_MOST_REDIRECTS = 10
_HEADERS = {"Accept-Encoding": "identity", "User-Agent": f"bootstrapper/{__version__}"}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Download:
    size: int | None = None
    data: bytes | None = None

    def __init__(self, url: str, sha256: str) -> None:
        self.sha256 = sha256
        self._url = urlsplit(url)
        self.host = _host_of(self._url)
        # Of the last response.
        self._length: int | None = None
        self._is_encoded = False

    @contextmanager
    def open(self, deadline: Deadline) -> Iterator[Stream]:
        late = Failure(Kind.TIMEOUT, f"the download from {self.host} did not finish in time")
        with closing(read_ahead(self._chunks(deadline), deadline, late)) as chunks:
            next(chunks)
            yield Stream(self._length, chunks)

    def mismatch(self, size: int, sha256: str) -> Failure:
        reason = f"the {size:,} bytes from {self.host} have the SHA-256 {sha256}, not {self.sha256[:8]}..."
        if self._is_encoded:
            reason += "; their Content-Encoding is not undone"
        return Failure(Kind.EXPECTATION_FAILED, reason)

    def _chunks(self, deadline: Deadline) -> Generator[bytes, None, None]:
        """The first is empty, and comes with the headers."""
        try:
            response = deadline.within(_PATIENCE_SECONDS).retry(partial(_follow, self._url), first_pause=0.5)
        except Passing as failure:
            raise Failure(failure.kind, failure.reason) from None
        with closing(response):
            self._length = response.length_remaining
            self._is_encoded = response.headers.get("Content-Encoding", "identity") != "identity"
            yield b""
            count = 0
            try:
                # A server may call a .tar.gz encoded, and its digest is that of the packed bytes.
                while chunk := response.read(CHUNK_BYTES, decode_content=False):
                    count += len(chunk)
                    yield chunk
            except (exceptions.HTTPError, OSError) as error:
                what = "stalled" if isinstance(error, exceptions.ReadTimeoutError) else "was cut"
                reason = f"the download from {self.host} {what} after {count:,} bytes"
                raise Passing(Kind.UNREACHABLE, reason) from None


def _follow(first: SplitResult) -> urllib3.BaseHTTPResponse:
    """The response that has the file."""
    url = first
    for _ in range(_MOST_REDIRECTS + 1):
        response = _get(url, first if _is_same_server(first, url) else url)
        if response.status == 200:
            return response
        response.close()
        if not (location := response.get_redirect_location()):
            raise _refusal(url, response)
        url = _redirected(
            url, location, has_credentials=bool(first.username or first.password or first.query)
        )
    raise Failure(Kind.REJECTED, f"{_host_of(first)} redirects more than {_MOST_REDIRECTS} times")


def _redirected(url: SplitResult, location: str, *, has_credentials: bool) -> SplitResult:
    try:
        link = urljoin(url.geturl(), location)
    except ValueError:
        link = ""
    if not is_http(link):
        raise Failure(Kind.REJECTED, f"{_host_of(url)} redirects to what is no http or https URL")
    target = urlsplit(link)
    if has_credentials and (url.scheme, target.scheme) == ("https", "http"):
        reason = f"{_host_of(url)} redirects from https to http, which could show the URL's password or query"
        raise Failure(Kind.REJECTED, reason)
    return target


def _is_same_server(first: SplitResult, url: SplitResult) -> bool:
    is_same_scheme = url.scheme in (first.scheme, "https")
    return is_same_scheme and (url.hostname, url.port) == (first.hostname, first.port)


def _get(url: SplitResult, login: SplitResult) -> urllib3.BaseHTTPResponse:
    """`login` is the URL whose user and password are sent."""
    link = url._replace(netloc=_host_of(url), fragment="").geturl()
    headers = _HEADERS | urllib3.make_headers(basic_auth=_credentials(login), basic_auth_encoding="utf-8")
    try:
        return _pool_for(link).request(
            "GET",
            link,
            headers=headers,
            timeout=_TIMEOUT,
            retries=False,
            redirect=False,
            preload_content=False,
            decode_content=False,
        )
    except (exceptions.HTTPError, OSError, ValueError) as error:
        raise _no_response(_host_of(url), error) from None


def _pool_for(link: str) -> urllib3.PoolManager:
    context = cloud_context(None, False) if link.startswith("https") else None
    if not (proxy := proxy_for(link, os.environ)):
        return urllib3.PoolManager(ssl_context=context)
    url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    headers = urllib3.make_headers(proxy_basic_auth=_credentials(url), proxy_basic_auth_encoding="utf-8")
    return urllib3.ProxyManager(f"{url.scheme}://{_host_of(url)}", proxy_headers=headers, ssl_context=context)


def _credentials(url: SplitResult) -> str | None:
    if url.username is None:
        return None
    return f"{unquote(url.username)}:{unquote(url.password or '')}"


def _host_of(url: SplitResult) -> str:
    return url.netloc.rpartition("@")[2]


def _refusal(url: SplitResult, response: urllib3.BaseHTTPResponse) -> Failure:
    """The server's own words may quote the URL."""
    status = response.status
    reason = f"{_host_of(url)} answered the download with {status} {_PHRASES.get(status, '')}".rstrip()
    if status < 500 and status not in (408, 429):
        return Failure(Kind.REJECTED, reason)
    failure = Passing(Kind.UNREACHABLE, reason)
    failure.retry_after = retry_after(response.headers)
    return failure


def _no_response(host: str, error: Exception) -> Failure:
    """urllib3's own words may quote the URL."""
    if isinstance(error, ValueError):
        return Failure(Kind.INVALID_JOB, f"the URL at {host} is not valid, or that of its proxy is not")
    if isinstance(error, exceptions.ProxyError):
        return Passing(Kind.UNREACHABLE, f"the proxy does not lead to {host}; check it, or set NO_PROXY")
    causes = [error.__cause__, *error.args]
    cause = next((each for each in causes if isinstance(each, OSError)), None)
    if isinstance(cause, ssl.SSLCertVerificationError):
        return Failure(Kind.UNREACHABLE, f"the certificate of {host} is not trusted: {cause.verify_message}")
    words = "it gave no answer in HTTP"
    if isinstance(cause, ssl.SSLError):
        words = "TLS failed"
    elif cause and cause.strerror:
        words = cause.strerror.lower()
    return Passing(Kind.UNREACHABLE, f"cannot download from {host}: {words}")
