"""All the pages of a trial run."""

from pprl.web.site import Site
from pprl.web.trial.pages.columns import add_column_pages
from pprl.web.trial.pages.export import add_export_pages
from pprl.web.trial.pages.files import add_file_pages
from pprl.web.trial.pages.labels import add_label_pages
from pprl.web.trial.pages.links import add_link_pages
from pprl.web.trial.pages.report import add_report_pages
from pprl.web.trial.state import TrialState


def add_pages(site: Site) -> None:
    state = TrialState()
    add_file_pages(site, state)
    add_column_pages(site, state)
    add_report_pages(site, state)
    add_link_pages(site, state)
    add_label_pages(site, state)
    add_export_pages(site, state)
