"""Has `requests` choose a proxy as Vault's own client does."""

import os
from typing import Any

import requests

from bootstrapper._shared.proxies import proxy_for


class ProxyAdapter(requests.adapters.HTTPAdapter):
    """It chooses for each request, since a standby server redirects to another host."""

    def __init__(self, forced: str | None) -> None:
        super().__init__()
        self._forced = forced

    def send(self, request: requests.PreparedRequest, *arguments: Any, **options: Any) -> requests.Response:
        proxy = self._forced or proxy_for(str(request.url), os.environ)
        options["proxies"] = {"all": proxy} if proxy else {}
        return super().send(request, *arguments, **options)
