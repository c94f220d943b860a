"""The two steps by which terms are drawn up: the files, and then the form. Each tab has a draft of its own."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from linkage_unit.web.terms_form import TermsForm
from pprl.agreement.identity import Card
from pprl.agreement.manifest import Policy
from pprl.core.errors import InputError
from pprl.web.shown import new_stamp
from pprl.web.tasks import FormTask


@dataclass
class Draft:
    files: dict[str, list[Path]] = field(default_factory=dict)
    choices: dict[str, list[str]] = field(default_factory=dict)
    """The choices of the first step. They and `files` are shown again on the way back."""
    form: TermsForm | None = None
    stamp: str = field(default_factory=new_stamp)
    """A stamp that changes whenever the first step is taken."""

    def begin_terms(self, task: FormTask, form: TermsForm) -> None:
        """End the first step. What was typed in the second stays, unless another policy takes its place."""
        if self.form and self.form.base == form.base:
            form.keep_typed(self.form)
        elif self.form:
            task.messages.append("The policy is another one, so the terms below start afresh from it.")
        self.files = task.files
        self.choices = task.values
        self.form = form
        self.stamp = new_stamp()

    def take_terms(self, task: FormTask) -> TermsForm:
        task.require_shown(self.stamp, "the choice of files")
        if self.form is None:
            raise InputError("Choose the files first.")
        self.form.take(task.values)
        return self.form


def detour(task: FormTask, first_step: str) -> str | None:
    """Where to go if the form of terms was only to be kept: back to the first step, or on with more empty rows."""
    if task.text("more"):
        return f"{task.came_from}#{quote(task.text('more'), safe=':')}"
    return first_step if task.text("back") else None


def read_cards(task: FormTask, name: str, present: list[Card]) -> list[Card]:
    """The cards from one input. None may repeat another, or one that is `present`."""
    cards: list[Card] = []
    with task.about(name):
        for path in task.files.get(name, []):
            card = Card.load(path)
            for other in (*present, *cards):
                if set(card.keys) & set(other.keys):
                    raise InputError(f"{path.name} repeats the card of {other.name}. Give each card once.")
                if card.name == other.name:
                    raise InputError(f"{path.name} is a second card with the name {card.name}. Each party has one.")
            cards.append(card)
    return cards


def read_policy(task: FormTask) -> Policy | None:
    path = task.file("policy")
    with task.about("policy"):
        return Policy.load_toml(path) if path else None
