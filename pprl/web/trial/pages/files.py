"""The page on which the user chooses files and options, and starts a run."""

from dataclasses import replace
from pathlib import Path

from pprl.core.arrays import in_parallel
from pprl.core.errors import InputError
from pprl.core.options import Profile
from pprl.records.io.reading import source_names
from pprl.schema.schema import Schema
from pprl.synthetic.generate import SynthConfig, write_case
from pprl.web.site import Answer, Site
from pprl.web.tasks import FormTask
from pprl.web.trial.files import TrialFile, TrialInput
from pprl.web.trial.state import TrialState


def add_file_pages(site: Site, state: TrialState) -> None:
    @site.page("/")
    def show_files() -> Answer:
        return state.page("files.html", "Try a linkage")

    @site.action("/files")
    def take_files(task: FormTask) -> str | None:
        task.require_shown(state.given.shown, "the list of files or an option")
        state.choose(_with_options(_with_uploads(state.given, task), task), task)
        task.files.pop("files", None)  # they are in the list now, so a refused form must not offer them again
        if not state.given.files:
            task.required_file("files")
        if not task.text("link"):
            return None
        for file in state.given.files:
            if state.given.extraction.by_source[file.source].problem:
                return f"/columns/{file.key}"
        state.link(state.given, task)
        state.is_made_up = False
        return "/report"

    @site.action("/files/remove")
    def remove_file(task: FormTask) -> None:
        file = state.given.file(task.text("key"))
        others = tuple(other for other in state.given.files if other is not file)
        state.choose(replace(state.given, files=others), task)
        task.messages.append(f"Took {file.name} off the list.")

    @site.action("/generate")
    def link_made_up_people(task: FormTask) -> str:
        config = SynthConfig.checked({"rows": task.text("rows"), "noise": task.text("noise")}, "Cannot generate")
        with task.progress.stage("making up people"):
            paths = write_case(site.fresh_path("people"), config)
        state.link(TrialInput(tuple(in_parallel(TrialFile.open, paths))), task)
        state.is_made_up = True
        return "/report"


def _with_uploads(given: TrialInput, task: FormTask) -> TrialInput:
    paths: list[Path] = task.files.get("files", [])
    with task.about("files"), task.progress.stage("reading"):
        source_names(paths)
        for new in in_parallel(TrialFile.open, paths):
            namesake = next((file for file in given.files if file.source == new.source), None)
            if not namesake:
                given = given.with_file(new)
            elif namesake.digest != new.digest:
                raise InputError(f"The list has another file named {new.source}. Remove that one, or rename this.")
    return given


def _with_options(given: TrialInput, task: FormTask) -> TrialInput:
    with task.about("schema"):
        schema_file = task.file("schema")
        schema = Schema.load_toml(schema_file) if schema_file else None
    profile = Profile(task.text("profile")) if task.text("profile") else None
    duplicates = bool(task.text("duplicates"))
    return replace(given, schema_file=schema_file, schema=schema, profile=profile, duplicates=duplicates)
