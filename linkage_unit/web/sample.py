"""The page of a project's clerical sample."""

from linkage_unit.review.sample import USUAL_SIZE, draw_sample, present_sample
from linkage_unit.review.sheet import SHEET_NAME, sample_files
from linkage_unit.web.context import UnitContext
from linkage_unit.web.runs import run_number
from pprl.core.errors import NotFoundError
from pprl.core.files import write_file
from pprl.web.site import Answer, Site
from pprl.web.tasks import FormTask


def add_sample_pages(site: Site, unit: UnitContext) -> None:
    @site.page("/projects/{name}/sample")
    def sample_page(name: str) -> Answer:
        project = unit.open_project(name)
        sample = present_sample(unit.store, name)
        return unit.page(
            project,
            "sample.html",
            "Clerical sample",
            sample=sample,
            files=list(sample_files(sample, project.fingerprint)) if sample else [],
            sheet=SHEET_NAME,
            usual_size=USUAL_SIZE,
        )

    @site.page("/projects/{name}/sample/{drawn}/{file}")
    def download(name: str, drawn: str, file: str) -> Answer:
        sample = present_sample(unit.store, name)
        files = sample_files(sample, unit.open_project(name).fingerprint) if sample and sample.name == drawn else {}
        if file not in files:
            raise NotFoundError("That is no file of the present sample.")
        path = site.fresh_path(file)
        write_file(path, files[file], private=True)
        return path

    @site.action("/projects/{name}/draw")
    def draw(task: FormTask) -> None:
        project = unit.open_project(task.route["name"])
        earlier = present_sample(unit.store, project.name)
        task.require_shown([run_number(project), earlier.name if earlier else None], "the run or the sample")
        with task.about("size"):
            sample = draw_sample(unit.store, project.name, int(task.number("size") or 0))
        task.messages.append(f"Drew {len(sample.pairs):,} pairs of run {sample.run}.")

    @site.action("/projects/{name}/verdicts")
    def verdicts(task: FormTask) -> None:
        with task.about("sheet"):
            task.messages += unit.verdicts(task.route["name"], task.required_file("sheet"))["messages"]
