"""Self-contained HTML pages, with everything escaped."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from pprl.core.files import write_file
from pprl.core.options import Profile
from pprl.schemes.interface import disclosure_of

TEMPLATES = Environment(
    loader=PackageLoader("pprl.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"count": "{:,}".format, "share": "{:.1%}".format}
TEMPLATES.globals |= {"profiles": list(Profile), "disclosure_of": disclosure_of}


def write_page(path: Path, template: str, *, private: bool = False, **values: object) -> None:
    write_file(path, TEMPLATES.get_template(template).render(values), private=private)
