"""The operator's public class, which the commands and the pages call too. `docs/python.md` describes it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from linkage_unit.projects import amendments, expiry, restoring
from linkage_unit.projects import lifecycle as projects
from linkage_unit.projects.epochs import start_epoch
from linkage_unit.projects.proposals import Succession
from linkage_unit.projects.receipts import receipts_of
from linkage_unit.projects.standing import describe_project, project_facts
from linkage_unit.review.sample import USUAL_SIZE, draw_sample, present_sample
from linkage_unit.review.sheet import SHEET_NAME, sample_files
from linkage_unit.review.verdicts import take_verdicts
from linkage_unit.rpc.health import check_health
from linkage_unit.rpc.offline import ImportedParcel, make_parcel, take_parcel
from linkage_unit.runs import decisions
from linkage_unit.runs import lifecycle as runs
from linkage_unit.runs.results import Results
from linkage_unit.runs.review import queue
from linkage_unit.storage import audit_log
from linkage_unit.storage.authority import FILE_NAME as AUTHORITY_FILE
from linkage_unit.storage.backup import back_up
from linkage_unit.storage.store import Store
from pprl.agreement.identity import Card
from pprl.agreement.invitation import format_fingerprint
from pprl.agreement.manifest import Policy
from pprl.client.keystore import UNPROTECTED, first_passphrase, has_passphrase, save_keys
from pprl.core.errors import InputError
from pprl.core.files import write_file
from pprl.core.options import LOOPBACK, Profile
from pprl.core.progress import Listener
from pprl.core.wording import Message
from pprl.reports.text import in_words
from pprl.schema.schema import Schema

_Document = TypeVar("_Document", Card, Policy, Schema)
_AUDIT_FIELDS = ("number", "time", "project", "actor", "action", "details")
_TO_REPLACE = Message("Add --replace to draw another in its place.", "You can draw another in its place.")


class Unit:
    """The linkage unit in a folder, as its operator uses it.

    In each step, `project` is a name or a fingerprint. Cards, schemas and policies may be given by their paths.
    """

    def __init__(self, folder: str | Path, *, listener: Listener | None = None) -> None:
        self.folder = Path(folder)
        self.listener = listener or Listener()

    @cached_property
    def store(self) -> Store:
        """The unit's store. Opening it erases what has expired."""
        store = Store(self.folder)
        expiry.erase_all_expired(store)
        return store

    def init(self, *, database: str | None = None, passphrase: str | None = None) -> None:
        """Make the unit's certificate authority and its store."""
        passphrase = first_passphrase() if passphrase is None else passphrase
        self.store = Store.create(self.folder, database, passphrase)
        audit_log.note(self.store, audit_log.OPERATOR, "init")
        if passphrase is None:
            self.listener.warn(UNPROTECTED)

    def protect(self, passphrase: str | None) -> None:
        """Set or change the passphrase on the unit's private key, or with None remove it."""
        save_keys(self.store.authority, self.folder / AUTHORITY_FILE, passphrase)

    @property
    def is_protected(self) -> bool:
        return has_passphrase(self.folder / AUTHORITY_FILE)

    def serving(self, listen: str = LOOPBACK, **options: Any) -> AbstractContextManager[str]:
        """Answer the parties and link while the block runs. It is given the address, with the port that was bound."""
        from linkage_unit.rpc.server import serving  # here, since only this step needs the matcher

        return serving(self.store, listen, **options)

    def health(self) -> str:
        """Return the address at which a process serves this unit, or raise an error if none answers."""
        return check_health(self.folder)

    def backup(self, out: str | Path) -> None:
        """Copy the whole unit, as it is at one moment, into a new folder."""
        back_up(self.store, Path(out))

    def restore(
        self, backup: str | Path, *, replace: bool = False, database: str | None = None, keep_releases: bool = False
    ) -> None:
        """Make a unit in this folder from a backup, or with `replace` roll back the unit that is there."""
        if replace and keep_releases:
            raise InputError("Releases are kept only when a unit moves to a new folder, so leave out --replace.")
        if replace and database not in (None, self.store.settings.database):
            raise InputError("A unit moves to another database only with a new folder, so leave out --replace.")
        if replace:
            restoring.roll_back(Path(backup), self.store)
        else:
            restoring.restore_as_new_unit(Path(backup), self.folder, database, keep_releases=keep_releases)
        for project in filter(projects.awaits_operator, self.store.projects()):
            self.listener.warn(projects.how_to_resume(project))

    def resume(self, project: str) -> bool:
        """After a restore, confirm that the project is open and lacks no revocation. Returns whether it was due."""
        return restoring.resume(self.store, project)

    def audit(self, project: str | None = None) -> list[dict[str, Any]]:
        """Read the audit log of this project, or of the whole unit."""
        entries = audit_log.entries(self.store, self.store.project(project).name if project else None)
        for entry in entries:
            self.listener.say(audit_log.describe_entry(entry))
        return [{field: getattr(entry, field) for field in _AUDIT_FIELDS} for entry in entries]

    def verify_audit(self, noted: str | None = None) -> tuple[int, str]:
        """Check the log's chain, and return its length and last digest. `noted` is a digest from an earlier check."""
        return audit_log.verify(self.store, noted)

    def create(
        self,
        name: str,
        cards: Sequence[str | Path | Card],
        *,
        schema: str | Path | Schema,
        policy: str | Path | Policy | None = None,
        profile: str | None = None,
        address: str = LOOPBACK,
    ) -> dict[str, Any]:
        """Create a project. `address` is where the parties will reach this unit."""
        store = self.store
        terms = _loaded(policy or Policy(), Policy.load_toml)
        parties = [_loaded(card, Card.load) for card in cards]
        encoding = _loaded(schema, Schema.load_toml)
        project = projects.create(store, name, parties, encoding, terms, address, profile=Profile.named(profile))
        fingerprint = format_fingerprint(bytes.fromhex(project.fingerprint))
        return {"project": project.name, "fingerprint": fingerprint, "manifest": project.manifest}

    def invite(self, project: str, out: str | Path, *, address: str | None = None) -> dict[str, Path]:
        """Write each party's invitation into the folder `out`, and return the paths by party."""
        return projects.invite(self.store, project, address, Path(out))

    def status(self, project: str | None = None) -> list[dict[str, Any]]:
        """Say whom this project is waiting for, or each project."""
        listed = [self.store.project(project)] if project else self.store.projects()
        for each in listed:
            self.listener.say(describe_project(each))
        if not self.is_protected:
            self.listener.say(UNPROTECTED)
        return [project_facts(each) for each in listed]

    def amend(
        self,
        project: str,
        *,
        add: Sequence[str | Path | Card] = (),
        end: Sequence[str] = (),
        policy: str | Path | Policy | None = None,
        schema: str | Path | Schema | None = None,
        profile: str | None = None,
        replace: Sequence[str | Path | Card] = (),
        remove: Sequence[str] = (),
        new_secret: bool = False,
    ) -> dict[str, Any]:
        """Propose an amendment, in place of any earlier one. It takes every owner's signature."""
        cards = [_loaded(card, Card.load) for card in add]
        terms = _loaded(policy, Policy.load_toml) if policy else None
        new_cards = [_loaded(card, Card.load) for card in replace]
        ended = [study.lower() for study in end]
        succession = Succession(new_cards, [owner.lower() for owner in remove], new_secret, ended)
        present = self.store.project(project)
        given = _loaded(schema, Schema.load_toml) if schema else None
        encoding = amendments.amended_schema(
            present.manifest, given, Profile.named(profile), terms or present.manifest.policy
        )
        manifest, digest = amendments.propose(self.store, project, cards, terms, succession, encoding)
        if present.moved_cut and not amendments.keeps_threshold(present.manifest, manifest):
            self.listener.warn(f"Under the new terms, your {present.moved_cut} will no longer apply.")
        return {"fingerprint": format_fingerprint(digest), "manifest": manifest}

    def import_parcel(self, parcel: str | Path) -> ImportedParcel:
        """Take in the parcel of an owner who has no network path."""
        return take_parcel(self.store, Path(parcel))

    def export_parcel(self, project: str, owner: str, out: str | Path) -> bool:
        """Write a parcel for an owner who has no network path, and return whether it holds link IDs."""
        return make_parcel(self.store, project, owner, Path(out))

    def receipts(self, project: str, owner: str, out: str | Path) -> int:
        """Write the signed receipts of an owner who has no network path, and return their number."""
        lines = [receipt.to_line() for receipt in receipts_of(self.store, self.store.project(project), owner.lower())]
        write_file(Path(out), b"".join(lines))
        return len(lines)

    def report(
        self,
        project: str,
        *,
        out: str | Path | None = None,
        summary: str | Path | None = None,
        wait: bool = False,
        timeout: float | None = None,
    ) -> dict[str, Any]:
        """Read the report on the present run. Its page is copied to `out`, and its figures are written to `summary`."""
        if wait or timeout is not None:
            runs.wait_for_run(self.store, project, timeout)
        run = runs.finished_run(self.store.project(project))
        figures = Results(self.store.results(run)).summary()
        page = Path(out or self.store.report(run))
        if out:
            write_file(page, self.store.report(run).read_bytes())
        if summary:
            figures.save(Path(summary))
        self.listener.say(f"Run {run.number}\n{in_words(figures)}\nThe full report is {page}.")
        if clerical := present_sample(self.store, project):
            self.listener.say(clerical.headline())
        facts = {"run": run.number, "state": run.state, "summary": figures, "report": page}
        return facts | {"clerical_sample": clerical.facts() if clerical else None}

    def publish(self, project: str, *, run: int | None = None) -> int:
        """Publish the run that waits for review, and return its number. `run` is the one whose report was read."""
        runs.publish(self.store, project, run)
        return runs.published_run(self.store.project(project)).number

    def rerun(
        self,
        project: str,
        *,
        full: bool = False,
        probability: float | None = None,
        cut: float | None = None,
        accept_loss: bool = False,
    ) -> int:
        """Queue a run on the present submissions, and return its number."""
        runs.rerun(self.store, project, full=full, probability=probability, threshold=cut, accept_loss=accept_loss)
        return self.store.project(project).last_run_number

    def cuts(self, project: str, probabilities: Sequence[float] = ()) -> list[dict[str, Any]]:
        """What the present run would give at its own cut and at these, or at the usual ones. Nothing changes."""
        from linkage_unit.runs.cuts import other_cuts  # here, since it needs the matcher

        run = runs.finished_run(self.store.project(project))
        figures = other_cuts(Results(self.store.results(run)), probabilities)
        lines = [f"Run {run.number}", f"{'Probability':>11} {'Links':>12} {'Precision':>10} {'Recall':>15}"]
        for cut in figures:
            line = f"{cut.probability:>11} {cut.links:>12,} {cut.precision_in_words:>10} {cut.recall_in_words:>15}"
            lines.append(line + ("  this run" if cut.is_present else ""))
        self.listener.say("\n".join(lines))
        return list(map(asdict, figures))

    def cancel(self, project: str) -> int:
        """Stop the run that is queued, linking or in review, and return its number."""
        runs.cancel(self.store, project)
        return self.store.project(project).last_run_number

    def review(self, project: str, *, limit: int = 50) -> dict[str, Any]:
        """List the decisions so far, and of the undecided pairs up to `limit` possible matches and weakest links."""
        say, short = self.listener.say, decisions.short
        decided, listed = queue(self.store, project)
        possible_matches = [pair for pair in listed if not pair.linked]
        weakest_links = [pair for pair in listed if pair.linked][:limit]
        for line in decisions.describe_lapsed(self.store.project(project)):
            say(line)
        for made in decided:
            say(f"Decision {made.id}: {'force' if made.linked else 'forbid'} {short(made.one)} {short(made.other)}")
        for match in [*possible_matches[:limit], *weakest_links]:
            pair = f"{short(match.one)} {short(match.other)}"
            fields = "".join(f", {name} {level}" for name, level in match.fields.items())
            state = "Linked: " if match.linked else ""
            say(f"{state}{pair} probability {match.probability:.2f}, Dice {match.dice:.3f}{fields}")
        return {
            "decisions": [
                {"number": made.id, "one": made.one, "other": made.other, "linked": made.linked} for made in decided
            ],
            "possible_matches": possible_matches[:limit],
            "weakest_links": weakest_links,
            "open": len(possible_matches),
        }

    def decide(self, project: str, one: str, other: str, *, linked: bool, reason: str = "") -> int:
        """Link two records in every later run, or keep them apart. Returns the decision's number."""
        return decisions.decide(self.store, project, (one, other), linked=linked, reason=reason)

    def undo(self, project: str, decision: int) -> None:
        decisions.undo(self.store, project, decision)

    def sample(
        self, project: str, out: str | Path, *, size: int | None = None, replace: bool = False
    ) -> dict[str, Any]:
        """Draw a clerical sample, unless there is one, and write its files into the folder `out`."""
        sheet = Path(out) / SHEET_NAME
        if sheet.exists():
            raise InputError(f"{sheet} may hold verdicts, so it is not overwritten. Name another folder.")
        sample = None if replace else present_sample(self.store, project)
        if sample and size is not None:
            raise InputError("This project has a clerical sample already. " + _TO_REPLACE)
        sheet.parent.mkdir(parents=True, exist_ok=True)
        if sample:
            self.listener.warn(f"These are the files of the sample of run {sample.run}. " + _TO_REPLACE)
        sample = sample or draw_sample(self.store, project, USUAL_SIZE if size is None else size)
        files = sample_files(sample, self.store.project(project).fingerprint)
        for name, content in files.items():
            write_file(sheet.with_name(name), content, private=True)
        self.listener.say(sample.describe())
        return sample.facts() | {"files": [sheet.with_name(name) for name in files]}

    def verdicts(self, project: str, sheet: str | Path) -> dict[str, Any]:
        """Take the reviewers' verdicts on the clerical sample as decisions, and measure the precision by them."""
        taken = take_verdicts(self.store, project, Path(sheet))
        self.listener.say("\n".join([taken.sample.describe(), *taken.notes()]))
        counts = {"decided": taken.decided, "outdated": taken.outdated, "contradicting": taken.contradicting}
        return taken.sample.facts() | counts | {"messages": taken.notes()}

    def epoch(self, project: str) -> int:
        """Erase all submissions, and return the number of the epoch in which the owners submit afresh."""
        return start_epoch(self.store, project)

    def revoke(self, project: str, party: str, *, undo: bool = False) -> None:
        projects.revoke(self.store, project, party, revoked=not undo)

    def close(self, project: str) -> None:
        """End a project: erase its submissions, releases and results for good, and keep its audit log."""
        projects.close(self.store, project)


def _loaded(given: str | Path | _Document, load: Callable[[Path], _Document]) -> _Document:
    return load(Path(given)) if isinstance(given, str | Path) else given
