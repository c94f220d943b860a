"""The pages that list a run's links, its duplicates, its possible matches, and what it changed."""

import polars as pl

from pprl.evaluation.review.rated import PAIR, with_ratings
from pprl.web.site import Answer, Site
from pprl.web.trial.cards import Group, Sheet, pairs_of
from pprl.web.trial.state import TrialState


def add_link_pages(site: Site, state: TrialState) -> None:
    def groups_page(title: str, address: str, groups: pl.DataFrame, number: int) -> Answer:
        run = state.run
        sheet = Sheet.of(groups, number)
        ends = {name: pl.col("records").list.get(place).cast(pl.Int32) for place, name in enumerate(PAIR)}
        of_first_two = with_ratings(sheet.rows.select(**ends), run.reviewed.rated_now)["probability"]
        cards = [
            (Group.of(run, records), rating)
            for records, rating in zip(sheet.rows["records"].to_list(), of_first_two, strict=True)
        ]
        return state.page("groups.html", title, sheet=sheet, address=address, cards=cards)

    @site.page("/links/{number:int}")
    def show_links(number: int) -> Answer:
        return groups_page("Links", "/links", state.run.groups, number)

    @site.page("/duplicates/{number:int}")
    def show_duplicates(number: int) -> Answer:
        return groups_page("Duplicates", "/duplicates", state.run.duplicates, number)

    @site.page("/possible/{number:int}")
    def show_possible_matches(number: int) -> Answer:
        sheet = Sheet.of(state.run.possible, number)
        return state.page("possible.html", "Possible matches", sheet=sheet, pairs=pairs_of(state.run, sheet.rows))

    @site.page("/changes/{number:int}")
    def show_changes(number: int) -> Answer:
        if state.run.changed is None:
            return "/report"
        sheet = Sheet.of(state.run.changed, number)
        return state.page("changes.html", "What changed", sheet=sheet, pairs=pairs_of(state.run, sheet.rows))
