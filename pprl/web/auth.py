"""Who gets in: the browser that used a launch address, from these pages only.

A browser sends a host's cookies to every port of it, but only under the cookie's path. So the pages lie under a random
path, which a server on another port does not know. The rest of the site writes addresses as if they began at the root.
"""

import re
import secrets
from collections.abc import Awaitable, Callable
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse

_MAX_UPLOAD_GIB = 8
MAX_UPLOAD_BYTES = _MAX_UPLOAD_GIB * 2**30
_TOKEN_BYTES = 32
_PATH_BYTES = 16
_COOKIE_NAME = "pprl-session"
_ADDRESS_FROM_ROOT = re.compile(r'(href|src|action)="/')
"""The pattern of an address from the root in a page's HTML.

It cannot match a user's text, in which quotation marks are escaped.
"""
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_equal(sent: object, secret: str) -> bool:
    """Compare whatever a request sent with a token, in constant time."""
    return secrets.compare_digest(str(sent).encode(errors="replace"), secret.encode())


def forwarding_page(address: str) -> str:
    """HTML that sends a browser on to one of this site's addresses."""
    return (
        f'<!doctype html><html lang="en"><meta http-equiv="refresh" content="0; url={address}">'
        f'<title>pprl-suite</title><a href="{address}">Open the page</a></html>'
    )


class AuthMiddleware:
    """Exchanges a launch address's token, once, for a cookie, and refuses every request that lacks that cookie."""

    def __init__(self, port: int, announce: Callable[[str], None]) -> None:
        """`announce` is given the new launch address whenever one has been used."""
        self._host = f"127.0.0.1:{port}"
        self._origin = f"http://{self._host}"
        self._announce = announce
        self._root = f"/{secrets.token_hex(_PATH_BYTES)}/"
        self._launch_token = secrets.token_urlsafe(_TOKEN_BYTES)
        self._session_token = secrets.token_urlsafe(_TOKEN_BYTES)
        self.form_token = secrets.token_urlsafe(_TOKEN_BYTES)

    @property
    def launch_address(self) -> str:
        return f"{self._origin}/?token={self._launch_token}"

    def under_root(self, html: str) -> str:
        """The page with its links and forms moved under the random path."""
        return _ADDRESS_FROM_ROOT.sub(rf'\1="{self._root}', html)

    async def __call__(self, request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._intercept(request) or await self._pass_on(request, call_next)
        response.headers.update(_SECURITY_HEADERS)
        return response

    async def _pass_on(self, request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        """Take the random path off the request, and put it on any redirection."""
        request.scope["path"] = "/" + request.scope["path"].removeprefix(self._root)
        response = await call_next(request)
        if "location" in response.headers:
            response.headers["location"] = self._root + response.headers["location"].removeprefix("/")
        return response

    def _intercept(self, request: Request) -> Response | None:
        """The answer to a request that must not reach the pages, or None for one that may."""
        if not self._has_our_host_and_origin(request):
            return PlainTextResponse("This page answers only to itself.", HTTPStatus.FORBIDDEN)
        if request.method == "GET" and is_equal(request.query_params.get("token"), self._launch_token):
            return self._sign_in(request)
        if not self._is_signed_in(request):
            advice = "Open the address that the command printed last. Each address works once."
            return PlainTextResponse(advice, HTTPStatus.FORBIDDEN)
        if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
            limit = f"The page takes files of up to {_MAX_UPLOAD_GIB} GiB."
            return PlainTextResponse(limit, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        return None

    def _has_our_host_and_origin(self, request: Request) -> bool:
        if request.headers.get("host") != self._host:  # as under DNS rebinding
            return False
        origin = request.headers.get("origin")
        if origin is None:  # a browser sends none when it follows a link, but always does with a form
            return request.method == "GET"
        return origin == self._origin

    def _sign_in(self, request: Request) -> Response:
        self._launch_token = secrets.token_urlsafe(_TOKEN_BYTES)
        self._announce(self.launch_address)
        response: Response
        if _comes_from_elsewhere(request):  # as from the launch file: a redirection would count as foreign too
            response = HTMLResponse(forwarding_page(self._root))
        else:
            response = RedirectResponse(self._root, HTTPStatus.SEE_OTHER)
        response.set_cookie(_COOKIE_NAME, self._session_token, path=self._root, httponly=True, samesite="strict")
        return response

    def _is_signed_in(self, request: Request) -> bool:
        if _comes_from_elsewhere(request):
            return False
        is_under_root = is_equal(request.scope["path"][: len(self._root)], self._root)
        return is_under_root and is_equal(request.cookies.get(_COOKIE_NAME), self._session_token)


def _comes_from_elsewhere(request: Request) -> bool:
    """Whether a page of another origin made the request. One on another port of this machine is such a page."""
    return request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
