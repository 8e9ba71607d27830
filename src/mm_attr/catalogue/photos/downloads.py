"""Fetching photos from http and https URLs into a cache."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import requests
from urllib3.exceptions import HTTPError
from urllib3.util import Retry

from mm_attr.catalogue.caches import cache_folder, cached_file, keep
from mm_attr.catalogue.photos.locations import is_url, photo_name
from mm_attr.catalogue.photos.opening import open_photo
from mm_attr.errors import PhotoError

RETRIED_STATUSES = {408, 429, 500, 502, 503, 504}
CHUNK_BYTES = 1 << 16


@dataclass
class PhotoDownloader:
    """Downloads photos concurrently. A rerun fetches only those that are not in `folder`."""

    folder: Path = field(default_factory=lambda: cache_folder("photos"))
    workers: int = 16
    attempts: int = 3
    timeout_seconds: float = 10
    total_seconds: float = 60
    backoff_seconds: float = 0.5
    max_pause_seconds: float = 60
    max_bytes: int = 25_000_000

    def __post_init__(self) -> None:
        self._paused_until: dict[str, float] = {}  # by host, which all workers then leave alone
        self._session = requests.Session()  # it has adapters for http and https alone
        self._session.max_redirects = 5
        # requests would read a redirect's body whole, however large.
        self._session.hooks["response"].append(lambda r, **_: r.close() if r.is_redirect else None)
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=self.workers))

    def fetch_all(self, photos: Sequence[Any]) -> list[Any]:
        """Replace each URL by its file, or by a `PhotoError`. Other entries pass through."""
        urls = list(dict.fromkeys(filter(is_url, photos)))
        with ThreadPoolExecutor(self.workers) as pool:
            fetched = dict(zip(urls, pool.map(self._fetch, urls), strict=True))
        return [fetched[photo] if is_url(photo) else photo for photo in photos]

    def _fetch(self, url: str) -> str | PhotoError:
        if not os.path.exists(path := cached_file(self.folder, url.encode())):
            try:
                content = self._download(url)
                open_photo(content, at_least=1, name=url)  # an error page must not be cached
            except PhotoError as error:
                return error.detached()
            keep(path, content)
        return str(path)

    def _download(self, url: str) -> bytes:
        cause, host = "", url.split("/")[2]
        for attempt in range(self.attempts):
            time.sleep(self.backoff_seconds * (2**attempt - 1))
            while (pause := self._paused_until.get(host, 0) - time.monotonic()) > 0:
                if pause > self.max_pause_seconds:
                    cause = f"its host asks to wait for {pause:,.0f} s, so run again later"
                    raise PhotoError(f"Cannot download {photo_name(url)}: {cause}.")
                time.sleep(pause)
            try:
                with self._session.get(url, stream=True, timeout=self.timeout_seconds) as response:
                    if response.status_code == requests.codes.ok:
                        return self._read(response, url)
                cause = f"HTTP status {response.status_code}"
                if response.status_code not in RETRIED_STATUSES:
                    break
                with suppress(KeyError, HTTPError):  # there is none, or it is malformed
                    wait = Retry().parse_retry_after(response.headers["Retry-After"])
                    self._paused_until[host] = time.monotonic() + wait
            except PhotoError:
                raise
            except ValueError, requests.TooManyRedirects:
                cause = "it does not lead to a valid http or https address"
                break
            except (requests.RequestException, HTTPError) as error:
                cause = f"the connection failed or timed out ({type(error).__name__})"
        raise PhotoError(f"Cannot download {photo_name(url)}: {cause}.")

    def _read(self, response: requests.Response, url: str) -> bytes:
        deadline = time.monotonic() + self.total_seconds
        content = bytearray()
        # read1 returns what has arrived, so a server that drips bytes still meets the deadline.
        while chunk := response.raw.read1(CHUNK_BYTES, decode_content=True):
            content += chunk
            if len(content) > self.max_bytes:
                raise PhotoError(
                    f"Cannot download {photo_name(url)}: it is over {self.max_bytes:,} bytes."
                )
            if time.monotonic() > deadline:
                raise PhotoError(
                    f"Cannot download {photo_name(url)}: it took over {self.total_seconds} s."
                )
        return bytes(content)
