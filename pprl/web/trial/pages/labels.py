"""The pages on which the user labels pairs, looks after the labels, and links again under them."""

import polars as pl

from pprl.core.errors import InputError, LimitError, NotFoundError
from pprl.evaluation.labels import numbered, pairs_in, read_labels
from pprl.evaluation.review.rated import PAIR
from pprl.records.io.reading import read_table
from pprl.web.shown import stamp_of
from pprl.web.site import Answer, Site
from pprl.web.tables import download
from pprl.web.tasks import FormTask
from pprl.web.trial.cards import Sheet, pairs_of
from pprl.web.trial.label_book import as_file
from pprl.web.trial.state import TrialState

_ANSWERS = {"yes": True, "no": False, "unsure": None}
_MOST_LABELS = 5000
"""The most labels that one file may have.

Clustering looks through every forbidden pair at each merge of two records that have one.
"""


def add_label_pages(site: Site, state: TrialState) -> None:
    @site.page("/label")
    def show_pairs_to_label() -> Answer:
        return state.page("label.html", "Label pairs", pairs=pairs_of(state.run, state.labelling.next_pairs))

    @site.action("/label")
    def keep_answers(task: FormTask) -> str | None:
        """Answers are kept even from an outdated page, as long as its pairs are still the same records."""
        task.require_shown(state.run.numbering, "the list of linked files")
        is_up_to_date = task.text("run_and_labels") == stamp_of(state.shown)
        answers = _answers_in(task, records=len(state.run.reviewed.first.numbers))
        if answers.height:
            named = state.run.reviewed.first.named(pairs_in(answers))
            _keep(state, task, named.with_columns(answers["match"], picked=True))
        elif not (task.text("learn") and state.labelling.waits_for_a_run):
            raise InputError("Answer for at least one pair.")
        if not task.text("learn"):
            return None
        if not is_up_to_date:
            task.messages.append("Did not link again, because another tab had changed the run or your labels.")
            return None
        state.link_again(state.run.reviewed.given_cut, task)
        return "/changes/1"

    @site.action("/learn")
    def learn_and_link_again(task: FormTask) -> str:
        state.require_shown(task)
        state.link_again(state.run.reviewed.given_cut, task)
        return "/changes/1"

    @site.page("/labels/{number:int}")
    def show_labels(number: int) -> Answer:
        sheet = Sheet.of(state.labelling.standing, number)
        return state.page("labels.html", "Your labels", sheet=sheet, pairs=pairs_of(state.run, sheet.rows))

    @site.action("/labels/undo")
    def undo_label(task: FormTask) -> None:
        book = state.labelling.book
        if task.text("key") not in book.by_key:
            raise NotFoundError("That label was already undone.")
        state.keep_labels(book.without([task.text("key")]))
        task.messages.append("The label is undone.")

    @site.action("/labels/undo-all")
    def undo_all_labels(task: FormTask) -> None:
        state.require_shown(task)
        labels = state.labelling.labels
        state.keep_labels(state.labelling.book.without(labels["key"]))
        task.messages.append(f"Undid {labels.height:,} label(s).")

    @site.action("/labels/load")
    def load_labels(task: FormTask) -> None:
        task.require_shown(state.run.numbering, "the list of linked files")
        with task.about("labels"):
            labels = read_labels(read_table(task.required_file("labels")), flags=["picked"])
            usable = _usable(labels, state)
        _keep(state, task, usable)
        if unknown := labels.height - usable.height:
            task.messages.append(f"Left out {unknown:,} label(s) that do not name two records of this run's files.")

    @site.page("/labels/download/{kind}")
    def download_labels(kind: str) -> Answer:
        return download(site, as_file(state.labelling.answers.reverse()), "labels", kind)

    @site.page("/labels/download-others/{kind}")
    def download_other_labels(kind: str) -> Answer:
        return download(site, as_file(state.labelling.about_other_files), "other-labels", kind)


def _answers_in(task: FormTask, records: int) -> pl.DataFrame:
    """The answers in a form. Each input names its own pair, as in `pair-17-2045`, so no answer can land on another."""
    rows = []
    for name in task.values:
        prefix, *ends = name.split("-")
        if prefix == "pair" and task.text(name) in _ANSWERS and all(int(end) < records for end in ends):
            rows.append((*map(int, ends), _ANSWERS[task.text(name)]))
    return pl.DataFrame(rows, {"left": pl.Int32, "right": pl.Int32, "match": pl.Boolean}, orient="row")


def _usable(labels: pl.DataFrame, state: TrialState) -> pl.DataFrame:
    """The labels that name two records of the run."""
    if labels.height > _MOST_LABELS:
        raise LimitError(f"That file has {labels.height:,} labels, and these pages take {_MOST_LABELS:,}.")
    usable = numbered(labels, state.run.reviewed.first).filter(pl.col("left") != pl.col("right"))
    if usable.is_empty():
        sources = ", ".join(state.run.editions)
        raise InputError(f"That file has no label on two records of this run, whose sources are {sources}.")
    answers = usable.group_by(lower=pl.min_horizontal(PAIR), higher=pl.max_horizontal(PAIR)).agg("match")
    if both := answers.filter(pl.col("match").list.n_unique() > 1).height:
        raise InputError(f"That file says both yes and no of {both:,} pair(s).")
    return usable


def _keep(state: TrialState, task: FormTask, labels: pl.DataFrame) -> None:
    book, overturned = state.labelling.book.with_table(labels, state.run.editions)
    state.keep_labels(book)
    task.messages.append(f"Kept {labels.height:,} answer(s).")
    if overturned:
        task.messages.append(f"{overturned:,} of them replaced an earlier answer on the same pair.")
