"""The page on which the user says how one file is to be read."""

from pprl.web.mapping_form import MappingView, mapping_from_form
from pprl.web.shown import StaleError, stamp_of
from pprl.web.site import Answer, Site
from pprl.web.tasks import FormTask
from pprl.web.trial.files import TrialInput
from pprl.web.trial.state import TrialState


def add_column_pages(site: Site, state: TrialState) -> None:
    @site.page("/columns/{key}")
    def show_columns(key: str) -> Answer:
        given = state.given
        file = given.file(key)
        extracted = given.extraction.by_source[file.source]
        problem = extracted.problem or given.extraction.problem
        view = MappingView.of(file.mapped, given.fields_to_map, extracted.extract, problem)
        values = {"view": view, "notes": extracted.notes, "fields": _stamp_of_fields(given)}
        return state.page("columns.html", f"Columns of {file.name}", **values)

    @site.action("/columns/{key}")
    def apply_mapping(task: FormTask) -> str | None:
        file = state.given.file(task.route["key"])
        if task.text("fields") != _stamp_of_fields(state.given):
            raise StaleError("Nothing was done, because the fields changed in another tab. These are the present ones.")
        mapping = mapping_from_form(task, file.mapped, state.given.fields_to_map)
        if mapping != file.mapping:
            with task.progress.stage("reading"):
                remapped = file.under(mapping)
            state.choose(state.given.with_file(remapped), task)
        has_problem = state.given.extraction.by_source[file.source].problem
        return "/" if task.text("return") and not has_problem else None


def _stamp_of_fields(given: TrialInput) -> str:
    """A stamp of the form's fields.

    The form has a row for each field, and the schema or another file can change which there are.
    """
    return stamp_of([entry.name for entry in given.fields_to_map])
