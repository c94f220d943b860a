"""Use the four sites without a browser: read a page, fill in its real forms, and post them as a browser would."""

import http.client
import re
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urlsplit

from jinja2 import BytecodeCache

from linkage_unit.web import pages as unit_pages
from owner_agent.web import pages as owner_pages
from pprl.web.site import site_for
from pprl.web.trial import pages as trial_pages
from researcher.web import pages as researcher_pages
from tests.support.remembering import remembering

_PACKAGES = {
    "trial": "pprl.web.trial",
    "unit": "linkage_unit.web",
    "owner": "owner_agent.web",
    "researcher": "researcher.web",
}
COMMAND_OR_FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*|\bpprl-(?:owner|unit|researcher)\b|`pprl\b")
_EMPTY_ELEMENTS = {"input", "br", "img", "meta", "link", "hr", "col"}
_BOUNDARY = "between-the-parts-of-a-form"
_WORK_UNDER_WAY = 202


def assert_no_command(text):
    found = COMMAND_OR_FLAG.search(text)
    assert not found, f"a page shows a command or a flag: {text[max(0, found.start() - 200) : found.end() + 60]}"


@dataclass
class Element:
    tag: str
    attributes: dict = field(default_factory=dict)
    children: list = field(default_factory=list)

    def all(self, *tags, **attributes):
        """The elements inside this one that have any of these tags, and all of these attributes."""
        found = []
        for child in self.children:
            if isinstance(child, Element):
                if (not tags or child.tag in tags) and attributes.items() <= child.attributes.items():
                    found.append(child)
                found += child.all(*tags, **attributes)
        return found

    @property
    def text(self):
        return " ".join(" ".join(getattr(child, "text", child) for child in self.children).split())

    def is_called(self, name):
        return name in self.text or name in self.attributes.get("aria-label", "")

    def values(self):
        """What the controls inside this element would post, by name."""
        posted = {}
        for control in self.all("input", "select", "textarea"):
            kind = control.attributes.get("type")
            if "name" not in control.attributes or "disabled" in control.attributes:
                continue
            values = posted.setdefault(control.attributes["name"], [])
            if control.tag == "select":
                options = control.all("option")
                chosen = [option for option in options if "selected" in option.attributes] or options
                values += [option.attributes["value"] for option in chosen[:1]]
            elif control.tag == "textarea":
                values.append("".join(control.children))
            elif kind != "file" and (kind not in ("checkbox", "radio") or "checked" in control.attributes):
                values.append(control.attributes.get("value", ""))
        return posted


class _Parser(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.open = [Element("document")]
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        element = Element(tag, dict(attributes))
        self.open[-1].children.append(element)
        if tag not in _EMPTY_ELEMENTS:
            self.open.append(element)

    def handle_endtag(self, tag):
        if self.open[-1].tag == tag:
            self.open.pop()

    def handle_data(self, text):
        self.open[-1].children.append(text)


class Tab:
    """Shows one page until it is told to go on, so two of them make a stale form. Every step returns the tab."""

    def __init__(self, host, root, cookie):
        self._host, self._root, self._cookie = host, root, cookie

    def another(self):
        """A second tab on the same page."""
        return Tab(self._host, self._root, self._cookie).go(self.address)

    def go(self, address):
        return self._load(self._root + address[1:])

    def reload(self):
        return self.go(self.address)

    def follow(self, name):
        """Click a link. If it is a download, `content` holds the file and the page stays."""
        links = [link for link in self.page.all("a") if link.is_called(name)]
        assert links, f"no link '{name}' in: {self.text}"
        return self._load(links[0].attributes["href"])

    def press(self, name, values=None, /, *, nth=0, wait=True, **more):
        """Set inputs by name, and click a button. A value is text, a path or a list of them. `[]` unticks."""
        forms = self.page.all("form")
        buttons = [(form, button) for form in forms for button in form.all("button") if button.is_called(name)]
        assert buttons, f"no button '{name}' in: {self.text}"
        form, button = buttons[nth]
        posted = form.values()
        for input_name, value in ((values or {}) | more).items():
            assert input_name in posted, f"the form has no input '{input_name}', only {list(posted)}"
            posted[input_name] = value if isinstance(value, list | tuple) else [value]
        if "name" in button.attributes:
            posted[button.attributes["name"]] = [button.attributes["value"]]
        return self._load(button.attributes.get("formaction", form.attributes["action"]), _multipart(posted), wait)

    @property
    def text(self):
        return self.page.all("main")[0].text

    @property
    def error(self):
        """The refusal that has the focus, or None."""
        return next((element.text for element in self.page.all(id="refusal")), None)

    @property
    def steps(self):
        """The menu's items that can be opened."""
        return [link.text for menu in self.page.all("nav") for link in menu.all("a")]

    def values(self, name):
        """What the inputs of this name show."""
        return self.page.values()[name]

    def _load(self, path, body=None, wait=True):
        response, content = _request(self._host, path, self._cookie, body)
        while response.status == 303 or (wait and response.status == _WORK_UNDER_WAY):
            path = response.headers.get("Location", path).partition("#")[0]
            time.sleep(0.1 if response.status == _WORK_UNDER_WAY else 0)
            response, content = _request(self._host, path, self._cookie)
        self.status, self.content = response.status, content
        if "Content-Disposition" not in response.headers:
            self.address = "/" + urlsplit(path).path.removeprefix(self._root)
            self.page = _Parser(content.decode()).open[0]
            assert_no_command(self.page.text)
            assert "An internal fault" not in self.page.text, self.page.text
        return self


def _request(host, path, cookie="", body=None):
    headers = {"Cookie": cookie, "Origin": f"http://{host}"}
    if body:
        headers["Content-Type"] = f"multipart/form-data; boundary={_BOUNDARY}"
    connection = http.client.HTTPConnection(host, timeout=120)
    connection.request("POST" if body else "GET", path, body, headers)
    response = connection.getresponse()
    content = response.read()
    connection.close()
    return response, content


def _multipart(posted):
    body = b""
    for name, values in posted.items():
        for value in values:
            file_name = f'; filename="{value.name}"' if isinstance(value, Path) else ""
            content = value.read_bytes() if isinstance(value, Path) else str(value).encode()
            heading = f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"{file_name}\r\n\r\n'
            body += heading.encode() + content + b"\r\n"
    return body + f"--{_BOUNDARY}--\r\n".encode()


@contextmanager
def first_tab(site):
    """Serve the site on a thread, and sign in."""
    server = site.server()
    thread = threading.Thread(target=server.run, args=[[site._listener]], daemon=True)
    thread.start()
    try:
        launch = urlsplit(site._auth.launch_address)
        headers = _request(launch.netloc, f"/?{launch.query}")[0].headers
        yield Tab(launch.netloc, headers["Location"], headers["Set-Cookie"].partition(";")[0]).go("/")
    finally:
        server.should_exit = True
        thread.join()


class _CompiledTemplates(BytecodeCache):
    """Compiling a site's templates takes longer than most tests use the site, so the sites of one role share them."""

    def __init__(self):
        self._code = {}

    def load_bytecode(self, bucket):
        bucket.code = self._code.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket):
        self._code[bucket.key, bucket.checksum] = bucket.code


_TEMPLATES_OF_ROLE = {role: _CompiledTemplates() for role in _PACKAGES}


@contextmanager
def serving_pages():
    """Gives a function that starts one of the four sites as its `ui` command does, and returns a tab on it."""
    with remembering(), ExitStack() as stack:

        def start(role, folder=None, listen="127.0.0.1:0"):
            site = stack.enter_context(site_for(role, _PACKAGES[role], 0))
            site._templates.bytecode_cache = _TEMPLATES_OF_ROLE[role]
            if role == "trial":
                trial_pages.add_pages(site)
            elif role == "unit":
                stack.enter_context(unit_pages.add_pages(site, folder, listen))
            else:
                {"owner": owner_pages, "researcher": researcher_pages}[role].add_pages(site, folder)
            return stack.enter_context(first_tab(site))

        yield start
