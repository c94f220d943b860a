"""A role's pages: routing, rendering, and the way from a posted form to its outcome."""

import re
import shutil
import socket
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse, RedirectResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader
from markupsafe import Markup
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import URL, FormData, UploadFile

from pprl.client.connection import answering_at_once
from pprl.core.diagnostics import explain_error
from pprl.core.errors import NotFoundError, PprlError
from pprl.core.files import scratch_folder, write_file
from pprl.core.wording import on_page
from pprl.reports.html import TEMPLATES
from pprl.web.auth import AuthMiddleware, forwarding_page, is_equal
from pprl.web.scratch import Scratch
from pprl.web.shown import stamp_of
from pprl.web.tasks import Action, FormTask
from pprl.web.work import Work

_OUTCOME = "outcome"
"""The query parameter that holds the key of the task whose outcome a page shows."""
_POLL_HEADER = "pprl-poll"
"""The header that marks the requests by which a page's script keeps it up to date."""
_KEPT_PREFIX = "kept-"
"""The prefix that, before a file input's name, names the ticks that keep its earlier uploads."""
_QUICK_TASK_SECONDS = 0.8  # a task that ends within this time shows no progress page
_SHUTDOWN_SECONDS = 2  # how long requests under way may delay Ctrl-C
_MAX_FORM_FIELDS = 5000
_STATIC_MEDIA_TYPES = {"site.css": "text/css", "site.js": "text/javascript", "icon.svg": "image/svg+xml"}
_LOCAL_ADDRESS = re.compile(r"(/[\w.-]+)*/?")


@dataclass(frozen=True)
class Page:
    template: str
    title: str
    values: dict[str, Any] = field(default_factory=dict)


Answer = Page | Path | str
"""A page, a file from `Site.fresh_path` to download, or an address to go to."""


class Site:
    """A web server for one user. It does one task at a time, and every page shows its progress until it ends."""

    def __init__(self, role: str, package: str, listener: socket.socket, scratch: Path) -> None:
        self._role = role
        self._listener = listener
        self._scratch = Scratch(scratch)
        self._auth = AuthMiddleware(port=listener.getsockname()[1], announce=_announce_next_address)
        self._templates = _templates_for(package, self._worded)
        self._work = Work()
        self._app = self._new_app()

    def page(self, route: str) -> Callable[[Callable[..., Answer]], None]:
        """A decorator that answers GET requests with a function, which takes the route's variable parts by name."""

        def register(view: Callable[..., Answer]) -> None:
            def endpoint(request: Request) -> Response:
                if running := self._work.running():
                    return self._progress_page(request, running)
                try:
                    with answering_at_once():
                        return self._respond(request, view(**request.path_params))
                except Exception as error:
                    return self._error_page(request, error)

            self._app.add_api_route(route, endpoint)

        return register

    def action(self, route: str) -> Callable[[Action], None]:
        """A decorator that runs a function as a task when a form is posted, after any that were posted before."""

        def register(action: Action) -> None:
            async def endpoint(request: Request) -> Response:
                async with request.form(max_fields=_MAX_FORM_FIELDS) as form:
                    if not is_equal(form.get("form_token"), self._auth.form_token):
                        return PlainTextResponse("This form is not from this page. Reload it.", HTTPStatus.FORBIDDEN)
                    task = await run_in_threadpool(self._task_from_form, request, form)
                task = await run_in_threadpool(self._work.add, task, action)
                await run_in_threadpool(task.finished.wait, _QUICK_TASK_SECONDS)
                return _redirect(f"/working/{task.key}")

            self._app.add_api_route(route, endpoint, methods=["POST"])

        return register

    def fresh_path(self, name: str) -> Path:
        """A path for a file of about this name, in a new private folder that is removed when the site stops."""
        return self._scratch.fresh_path(name)

    def run(self, *, browse: bool) -> None:
        """Print the launch address, and serve until interrupted."""
        address = self._auth.launch_address
        print(f"Open {address}\nThat address signs you in, and works once. Stop with Ctrl-C.", flush=True)
        if browse:
            # Every user of this machine can read a program's arguments, so the browser gets the key in a file.
            launch_file = self.fresh_path("open.html")
            write_file(launch_file, forwarding_page(address), private=True)
            threading.Thread(target=webbrowser.open, args=[launch_file.as_uri()], daemon=True).start()
        self.server().run([self._listener])

    def server(self) -> uvicorn.Server:
        config = uvicorn.Config(
            self._app, log_level="critical", access_log=False, timeout_graceful_shutdown=_SHUTDOWN_SECONDS
        )
        return uvicorn.Server(config)

    def _new_app(self) -> FastAPI:
        app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None, redirect_slashes=False)
        app.middleware("http")(self._auth)
        app.add_api_route("/static/{name}", self._static_file)
        app.add_api_route("/working/{key}", self._await_task)
        app.add_exception_handler(HTTPStatus.NOT_FOUND, self._not_found_page)
        return app

    def _task_from_form(self, request: Request, form: FormData) -> FormTask:
        task = FormTask(form=request.url.path, came_from=_page_of(form), route=dict(request.path_params))
        kept = []
        for name, value in form.multi_items():
            if isinstance(value, UploadFile):
                if value.filename:
                    task.files.setdefault(name, []).append(self._scratch.store(value.filename, value.file))
            elif name.startswith(_KEPT_PREFIX):
                kept.append((name.removeprefix(_KEPT_PREFIX), self._scratch.find(value)))
            else:
                task.values.setdefault(name, []).append(value)
        chosen = {(name, path.name) for name, paths in task.files.items() for path in paths}
        for name, path in kept:  # after the files just chosen, so that an input for one file takes the new one
            if path is None:
                task.lacks_kept_file = True
            elif (name, path.name) not in chosen:
                task.files.setdefault(name, []).append(path)
        return task

    def _await_task(self, request: Request, key: str) -> Response:
        task = self._work.find(key)
        if task is None:
            return _redirect("/")
        if not task.finished.is_set():
            return self._progress_page(request, self._work.running() or task)
        return _redirect(task.next_address, outcome=key)

    def _progress_page(self, request: Request, running: FormTask) -> Response:
        page = Page("working.html", "Working", {"stage": running.stage, "done": running.share_done})
        return HTMLResponse(self._html(request, page, task=None), HTTPStatus.ACCEPTED)

    def _static_file(self, name: str) -> Response:
        if name not in _STATIC_MEDIA_TYPES:
            return PlainTextResponse("There is no such file.", HTTPStatus.NOT_FOUND)
        return Response(self._templates.get_template(name).render(), media_type=_STATIC_MEDIA_TYPES[name])

    def _not_found_page(self, request: Request, _: Exception) -> Response:
        return self._error_page(request, NotFoundError("There is no such page."))

    def _error_page(self, request: Request, error: Exception) -> Response:
        response = self._render(request, Page("error.html", "That did not work", {"cause": explain_error(error)}))
        response.status_code = _http_status(error)
        return response

    def _respond(self, request: Request, answer: Answer) -> Response:
        if isinstance(answer, Path):
            remove_folder = BackgroundTask(shutil.rmtree, answer.parent)
            return FileResponse(answer, filename=answer.name, background=remove_folder)
        if isinstance(answer, str):
            return _redirect(answer, outcome=request.query_params.get(_OUTCOME))
        return self._render(request, answer)

    def _render(self, request: Request, page: Page) -> Response:
        is_poll = _POLL_HEADER in request.headers
        task = None if is_poll else self._work.claim(request.query_params.get(_OUTCOME, ""))
        return HTMLResponse(self._html(request, page, task))

    def _html(self, request: Request, page: Page, task: FormTask | None) -> str:
        common = {"role": self._role, "here": request.url.path, "form_token": self._auth.form_token, "task": task}
        template = self._templates.get_template(page.template)
        return self._auth.under_root(template.render(common | page.values, title=page.title))

    def _worded(self, value: object) -> object:
        """Every value that a template prints passes through here, so a message gets its wording for pages."""
        if isinstance(value, str) and not isinstance(value, Markup):
            return self._scratch.without_folders(on_page(value))
        return value


@contextmanager
def site_for(role: str, package: str, port: int) -> Iterator[Site]:
    """A site on loopback, with the templates of `package`. Uploaded files are removed when the block ends."""
    with (
        socket.create_server(("127.0.0.1", port)) as listener,
        scratch_folder(Path(gettempdir()), "pprl-page-") as scratch,
    ):
        yield Site(role, package, listener, scratch)


def _announce_next_address(address: str) -> None:
    print(f"A browser has opened the page. To open it again, use {address}", flush=True)


def _templates_for(package: str, finalize: Callable[[object], object]) -> Environment:
    loaders = [PackageLoader(name) for name in (package, "pprl.web", "pprl.reports")]
    templates = TEMPLATES.overlay(loader=ChoiceLoader(loaders), finalize=finalize)
    templates.filters |= {"on_page": on_page, "stamp": stamp_of}
    return templates


def _page_of(form: FormData) -> str:
    """The page that held the form. The browser is sent back there, so it must be one of this site."""
    address = str(form.get("page"))
    return address if address and _LOCAL_ADDRESS.fullmatch(address) else "/"


def _redirect(address: str, outcome: str | None = None) -> Response:
    target = URL(address).include_query_params(**{_OUTCOME: outcome}) if outcome else address
    return RedirectResponse(target, HTTPStatus.SEE_OTHER)


def _http_status(error: Exception) -> HTTPStatus:
    if isinstance(error, NotFoundError):
        return HTTPStatus.NOT_FOUND
    if isinstance(error, PprlError):
        return HTTPStatus.CONFLICT
    return HTTPStatus.INTERNAL_SERVER_ERROR
