"""What the trial pages remember between requests. It lives in memory, and goes when they stop."""

from dataclasses import dataclass, field

from pprl.core.errors import NotFoundError
from pprl.web.site import Page
from pprl.web.tasks import FormTask
from pprl.web.trial.files import TrialInput
from pprl.web.trial.label_book import LabelBook
from pprl.web.trial.labelling import Labelling
from pprl.web.trial.run import TrialRun


@dataclass(repr=False)
class TrialState:
    given: TrialInput = field(default_factory=TrialInput)
    is_made_up: bool = False
    """Whether the latest run was of made-up people, and not of `given`."""
    _latest: Labelling | None = None

    @property
    def labelling(self) -> Labelling:
        if not self._latest:
            raise NotFoundError("Link some files first.")
        return self._latest

    @property
    def run(self) -> TrialRun:
        return self.labelling.run

    @property
    def run_is_outdated(self) -> bool:
        return not self.is_made_up and self.run.given.shown != self.given.shown

    def choose(self, given: TrialInput, task: FormTask) -> None:
        """Take these files and options for the next run. They are extracted now, so that no page waits for that."""
        if given.shown == self.given.shown:
            return
        with task.progress.stage("cleaning the values"):
            _ = given.extraction
        self.given = given

    def keep_labels(self, book: LabelBook) -> None:
        self._latest = Labelling(self.run, book)

    def link(self, given: TrialInput, task: FormTask) -> None:
        """Start afresh from these files, and heed the labels that are about them."""
        number = self._latest.run.number + 1 if self._latest else 1
        book = self._latest.book if self._latest else LabelBook()
        latest = Labelling(TrialRun.first(number, given, task.progress), book)
        if latest.answers.height and not latest.clashing:
            latest = Labelling(latest.run.again(number, latest.answers, None, task.progress), book)
        self._latest = latest

    def link_again(self, cut: float | None, task: FormTask) -> None:
        """Link the same records again, under the present labels."""
        latest = self.labelling
        run = latest.run.again(latest.run.number + 1, latest.answers, cut, task.progress)
        self._latest = Labelling(run, latest.book)

    def require_shown(self, task: FormTask) -> None:
        task.require_shown(self.shown, "the run or your labels")

    @property
    def shown(self) -> object:
        """The run and its labels, as `require_shown` takes them."""
        return self.run.number, self.labelling.answers.select("key", "match").rows()

    def page(self, template: str, title: str, **values: object) -> Page:
        """A page with the steps beside it."""
        return Page(template, title, {"steps": self._steps(), "steps_of": "Trial run", "state": self, **values})

    def _steps(self) -> list[tuple[str | None, str]]:
        """The address and name of each step. A step that has no address is shown, but cannot be opened yet."""
        later = {"/report": "Report", "/links/1": "Links"}
        if self._latest and self.run.duplicates.height:
            later["/duplicates/1"] = "Duplicates"
        later |= {"/possible/1": "Possible matches", "/label": "Label pairs", "/labels/1": "Your labels"}
        if self._latest and self.run.reviewed.changes:
            later["/changes/1"] = "What changed"
        later["/export"] = "Export"
        return [("/", "Files"), *((address if self._latest else None, name) for address, name in later.items())]
