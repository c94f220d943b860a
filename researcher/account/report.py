"""What the report and the researcher's page show of an account."""

from functools import partial
from pathlib import Path

from pprl.reports.html import write_page
from researcher.account import wording
from researcher.account.account import Account
from researcher.study import Study


def report_values(study: Study, account: Account) -> dict[str, object]:
    """The values that the macros of `account_parts.html` show."""
    return {
        "label": study.label,
        "account": account,
        "pairs": wording.shown_pairs(study, account),
        "all_by_terms": wording.all_are_linked_by_the_terms(study),
        "interval": wording.interval_in_words,
        "linked": wording.linked_in_words,
        "rate": wording.rate_in_words,
        "filtered": wording.filter_in_words,
        "flags": wording.flags_in_words(study, account),
        "rough": study.quality.roughness,
        "caveats": wording.caveats(study),
        "why_no_groups": partial(wording.why_no_groups, study),
        "methods": wording.methods_paragraph(study, account),
    }


def write_report(study: Study, account: Account, path: Path) -> None:
    title = f"Linkage in the study {study.name}"
    write_page(path, "account.html", private=True, title=title, report=report_values(study, account))
