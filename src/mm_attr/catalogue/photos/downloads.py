"""Fetching photos from http and https URLs into a cache."""

import hashlib
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import requests
from huggingface_hub import cached_assets_path
from urllib3.exceptions import HTTPError

from mm_attr.catalogue.files import written_whole
from mm_attr.catalogue.photos.opening import is_url, open_photo
from mm_attr.errors import PhotoError

RETRIED_STATUSES = {408, 429, 500, 502, 503, 504}
CHUNK_BYTES = 1 << 16


@dataclass
class PhotoDownloader:
    """Downloads photos concurrently. A rerun fetches only those that are not in `folder`."""

    folder: Path = field(default_factory=lambda: cached_assets_path("mm_attr", subfolder="photos"))
    workers: int = 16
    attempts: int = 3
    timeout_seconds: float = 10
    total_seconds: float = 60
    backoff_seconds: float = 0.5
    max_bytes: int = 25_000_000

    def __post_init__(self) -> None:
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
        digest = hashlib.sha256(url.encode()).hexdigest()
        path = self.folder / digest[:2] / digest
        if not path.exists():
            try:
                content = self._download(url)
                open_photo(content, at_least=1, name=url)  # an error page must not be cached
            except PhotoError as error:
                return PhotoError(*error.args)  # without the traceback, which holds the download
            with written_whole(path, durable=False) as partial:
                partial.write_bytes(content)
        return str(path)

    def _download(self, url: str) -> bytes:
        cause = ""
        for attempt in range(self.attempts):
            time.sleep(self.backoff_seconds * (2**attempt - 1))
            try:
                with self._session.get(url, stream=True, timeout=self.timeout_seconds) as response:
                    if response.status_code == requests.codes.ok:
                        return self._read(response, url)
                cause = f"HTTP status {response.status_code}"
                if response.status_code not in RETRIED_STATUSES:
                    break
            except PhotoError:
                raise
            except (ValueError, requests.TooManyRedirects):
                cause = "it does not lead to a valid http or https address"
                break
            except (requests.RequestException, HTTPError) as error:
                cause = f"the connection failed or timed out ({type(error).__name__})"
        raise PhotoError(f"Cannot download {url}: {cause}.")

    def _read(self, response: requests.Response, url: str) -> bytes:
        deadline = time.monotonic() + self.total_seconds
        content = bytearray()
        # read1 returns what has arrived, so a server that drips bytes still meets the deadline.
        while chunk := response.raw.read1(CHUNK_BYTES, decode_content=True):
            content += chunk
            if len(content) > self.max_bytes:
                raise PhotoError(f"Cannot download {url}: it is over {self.max_bytes:,} bytes.")
            if time.monotonic() > deadline:
                raise PhotoError(f"Cannot download {url}: it took over {self.total_seconds} s.")
        return bytes(content)
