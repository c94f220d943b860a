"""Made-up addresses in one line, with each word's role. The rates are meant to be plausible, and no more."""

from random import Random

from pprl.records.splitting import address_words as words
from pprl.synthetic.writing import Writer

_UNLISTED = "?a?o?e ?e?i?a ?o?u?ar ?i?el?o"
_WITH_TOWN_ENDING = "?a?eville ?o?ington"
_HOUSE_NUMBER = {
    "999 99 9": 52,
    "9999": 33,
    "99999": 9,
    "99? 999-?": 2.5,
    "99-99 9/99": 2,
    "?99?9999 ?9999 999999": 0.5,
}
_HOUSE_NUMBER |= {"one two": 0.7, "#99": 0.2}
_UNIT_ID = {
    "9 99 999": 58,
    "9999": 8,
    "?": 13,
    "9? 99?": 9,
    "?9 ?99": 4,
    "?-9 ?999 9-99": 4,
    "#99": 4,
    "??": 0.5,
    "9??": 0.3,
}
_STREET_WORD = {
    _UNLISTED: 52,
    _WITH_TOWN_ENDING: 5,
    words.TOWNS: 4,
    words.LANDSCAPE: 7,
    words.TOWN_STARTS: 7,
    words.TOWN_ENDS: 3,
    words.STATES: 3,
    words.DIRECTION_WORDS: 1,
    words.BUILDINGS: 1.5,
    words.LONE_UNITS: 1.5,
    words.ROUTE_OWNERS: 1.5,
    f"{words.COUNTIES} york jersey carolina dakota post rural office mile united": 1.2,
    f"{words.LEADING_TYPES} {words.TOWN_LINKS}": 0.7,
    words.STREET_TYPES: 0.4,
    "st": 0.7,
    "broadway": 0.7,
    "? ??": 1,
}
_TOWN = {_UNLISTED: 42, _WITH_TOWN_ENDING: 22, words.TOWNS: 33, words.STATES: 1.2, words.COUNTIES: 0.4, "york": 0.1}
_TOWN |= {words.TOWN_STARTS: 0.4, words.TOWN_ENDS: 0.4, words.LANDSCAPE: 0.3, "?a?shire ??": 0.1}
_AFTER_TOWN_START: dict[str, float] = {
    _UNLISTED: 38,
    _WITH_TOWN_ENDING: 6,
    words.TOWN_ENDS: 33,
    words.LANDSCAPE: 12,
    words.TOWNS: 3,
}
_AFTER_TOWN_START |= {"york": 5, words.TOWN_STARTS: 2, words.STATES: 0.7, words.COUNTIES: 0.3}
_AFTER_DIRECTION = {_UNLISTED: 42, _WITH_TOWN_ENDING: 25, words.TOWNS: 10, words.TOWN_ENDS: 8, words.LANDSCAPE: 10}
_TOWN_STEM = {
    _UNLISTED: 72,
    _WITH_TOWN_ENDING: 8,
    words.TOWNS: 4,
    words.STATES: 5,
    words.LANDSCAPE: 6,
    words.TOWN_ENDS: 3,
}
_TOWN_STEM |= {"jersey york university federal state college": 2}

_COUNTRIES = {"american": 62, "british": 16, "german": 6, "dutch": 5, "french": 5, "spanish": 6}


def written_address(rng: Random) -> Writer:
    address = _Address(Writer(rng))
    address.write()
    address.line.words[-1] = address.line.words[-1].rstrip(",")
    return address.line


class _Address:
    """One address being written.

    Canadian and Australian addresses count as American, since they have the same order.
    """

    def __init__(self, line: Writer) -> None:
        self.line = line
        self.country = line.choose(_COUNTRIES)
        self.has_commas = line.chance(0.55)

    def write(self) -> None:
        if self.country == "american":
            self._write_american()
        elif self.country == "british":
            self._write_british()
        else:
            self._write_continental()

    def _comma(self, rate: float = 1) -> None:
        if self.has_commas:
            self.line.comma(rate)

    def _write_american(self) -> None:
        line = self.line
        has_street = line.chance(0.96)
        if has_street:
            self._american_street()
            if line.chance(0.06):
                return
            self._comma(0.8)
            if self.has_commas and line.chance(0.006):
                line.comma()
                self._town("district", field="other")
                line.comma()
        if not has_street or line.chance(0.985):
            self._town("american")
            self._comma(0.9)
        if line.chance(0.88):
            if line.chance(0.03):
                self._phrase("state", words.STATES_OF_SEVERAL_WORDS)
            else:
                line.add("other: state", line.draw({words.STATE_CODES: 88, words.STATES: 11, "??": 0.5}))
            self._comma(0.1)
        if line.chance(0.88):
            if line.chance(0.02):
                line.add("postcode: canadian start", line.pick("?9?"))
                line.add("postcode: canadian end", line.pick("9?9"))
            else:
                line.add(
                    "postcode: zip",
                    line.draw({"99999": 82, "99999-9999 999999999 ?9?9?9": 11, "9999": 6, "999 999999": 0.6}),
                )
                if line.chance(0.015):
                    line.add("other: plus four", line.pick("9999"))
        self._country(0.04)

    def _american_street(self) -> None:
        line = self.line
        if line.chance(0.04):
            self._building("before")
            self._comma(0.9)
        if line.chance(0.015):
            self._unit("before")
            self._comma(0.8)
        form = line.choose({"street": 84, "route": 7, "box": 6, "rural": 1.5, "corner": 1, "building": 0.7})
        if form == "building":
            self._building("alone")
            return
        if form == "rural":
            line.add("street: rural route", line.draw({words.RURAL_ROUTES: 7, "route rt rte": 3}))
            if line.chance(0.2):
                line.add("street: rural route", "route")
            line.add("street: rural number", line.pick("9 99 #9"))
            self._comma(0.3)
        if form in ("box", "rural"):
            self._box()
            return
        if form != "corner" and line.chance(0.96):
            line.add("street: number", line.draw(_HOUSE_NUMBER))
            if line.chance(0.012):
                line.add("street: after the number", line.pick("1/2 ? 99"))
        if line.chance(0.3):
            line.add(
                "street: direction before",
                line.draw({words.DIRECTIONS: 64, words.DIRECTION_WORDS: 26, words.QUADRANTS: 10}),
            )
        if form == "route":
            self._route()
        else:
            self._named_street()
        if form == "corner":
            line.add("street: corner", line.pick("and & at"))
            self._named_street()
        if line.chance(0.075):
            line.add(
                "street: direction after",
                line.draw({words.DIRECTIONS: 36, words.DIRECTION_WORDS: 22, words.QUADRANTS: 42}),
            )
        for _ in range(line.choose({0: 74, 1: 24, 2: 2})):
            self._comma(0.4)
            self._unit("after")
        if line.chance(0.012):
            self._comma(0.8)
            self._box()
        elif line.chance(0.008):
            self._comma()
            self._building("after")

    def _named_street(self) -> None:
        line = self.line
        if line.chance(0.012):
            line.add("street: type before", line.pick("avenue ave calle camino via rue paseo avenida"))
            if line.chance(0.4):
                line.add("street: link", line.pick("of_the de del de_la").replace("_", " "))
            line.add("street: name after its type", line.draw({_UNLISTED: 6, "?": 3, words.TOWN_ENDS: 1, "99": 0.5}))
            return
        if line.chance(0.13):
            line.add("street: ordinal", line.draw({"9th": 35, "99th 999th": 55, "99 999 9999": 10}))
        else:
            for place in range(line.choose({1: 74, 2: 22, 3: 3.3, 4: 0.7})):
                if place and line.chance(0.4):
                    line.add("street: landscape in the name", line.draw({words.LANDSCAPE: 7, words.TOWN_ENDS: 3}))
                else:
                    line.add("street: later name" if place else "street: name", line.draw(_STREET_WORD))
            if line.states[-1] != "street: name" and line.chance(0.8):  # a long name seldom goes without a type
                line.add("street: type", line.pick(words.STREET_TYPES))
                return
        ending = line.choose({"type": 86, "landscape": 6, "none": 8})
        if ending == "type":
            line.add("street: type", line.draw({words.STREET_TYPES: 88, "st": 12, "??": 0.3}))
            if line.chance(0.01):
                line.add("street: type", line.pick("ext extension bypass road rd ct circle"))
        elif ending == "landscape":
            line.add("street: landscape as a type", line.pick(words.LANDSCAPE))

    def _route(self) -> None:
        line = self.line
        for _ in range(line.choose({0: 50, 1: 42, 2: 8})):
            line.add("street: route owner", line.draw({words.ROUTE_OWNERS: 90, words.STATE_CODES: 5, words.STATES: 5}))
        line.add("street: route", line.pick(words.ROUTES))
        line.add(
            "street: route number", line.draw({"99 999 9": 83, "9999": 6, "99?": 4, "?": 4, "??": 1, "#99 ?-99": 2})
        )
        if line.chance(0.04):
            line.add("street: type", line.pick("bypass byp ext rd"))

    def _unit(self, place: str) -> None:
        line = self.line
        form = line.choose({"word": 70, "sign": 13, "floor": 6, "bare": 7, "lone": 3})
        if form == "word":
            line.add(f"street: unit {place}", line.draw({words.UNITS: 9, "#": 1}))
            if line.chance(0.05):
                line.add(f"street: unit {place}", line.pick("# no"))
            line.add(f"street: unit number {place}", line.draw(_UNIT_ID))
            if line.chance(0.02):
                line.add(f"street: bare unit {place}", line.pick("? 9"))
        elif form == "floor":
            line.add(
                f"street: which floor {place}", line.draw({"9th": 6, "99th": 2, "first second ground top": 2, "9": 0.5})
            )
            line.add(f"street: floor {place}", line.pick("floor fl flr"))
        elif form == "lone":
            line.add(f"street: bare unit {place}", line.pick(words.LONE_UNITS))
        else:
            line.add(f"street: bare unit {place}", line.pick("#99") if form == "sign" else line.draw(_UNIT_ID))

    def _box(self) -> None:
        line = self.line
        spelling = line.draw({"po_box": 65, "box": 17, "p_o_box post_office_box po_drawer": 10, words.BOXES: 8})
        *before, last = spelling.split("_")
        line.add("street: before box", " ".join(before))
        line.add("street: box", last)
        if line.chance(0.02):
            line.add("street: box", "#")
        line.add(
            "street: box number", line.draw({"999 99": 50, "9999": 30, "99999": 9, "999999": 5, "? 99? #99 ?-99 ?9": 6})
        )

    def _building(self, place: str) -> None:
        line = self.line
        if place == "before" and line.chance(0.15):
            line.add("street: care of", line.pick(words.CARE_OF))
        for _ in range(line.choose({1: 50, 2: 35, 3: 15})):
            line.add(f"street: building's name {place}", line.draw(_STREET_WORD | {"the of and": 5}))
        if place != "before" or line.chance(0.65):
            line.add(f"street: building {place}", line.pick(words.BUILDINGS))

    def _town(self, region: str, field: str = "city") -> None:
        line = self.line

        def add(role: str, text: str) -> None:
            line.add(f"{field}: {role}, {region}", text)

        shares = {"one": 71, "start": 14, "end": 9, "direction": 2.6, "two": 1.5, "link": 0.5, "any": 1.5}
        if region != "american":
            shares |= {"one": 160, "link": 6}
        form = line.choose(shares)
        if form == "direction":
            add("direction", line.draw({words.DIRECTION_WORDS: 93, "n s e w": 7}))
            if line.chance(0.8):
                add("after a direction", line.draw(_AFTER_DIRECTION))
                return
            form = line.choose({"start": 7, "end": 3})
        if form == "start":
            add("start", line.draw({words.TOWN_STARTS: 87, "st": 8, "new": 5}))
            if line.chance(0.03):
                add("start", line.draw({words.TOWN_STARTS: 6, "st": 4}))
            add("after a start", line.draw(_AFTER_TOWN_START))
            if line.chance(0.09):
                add("end", line.draw({words.TOWN_ENDS: 7, words.LANDSCAPE: 3}))
        elif form == "end":
            add("stem", line.draw(_TOWN_STEM))
            add("end", line.draw({words.TOWN_ENDS: 58, words.LANDSCAPE: 42}))
        elif form == "any":  # some towns are called Box Elder or State Road
            add("any first word", line.draw(_STREET_WORD | {f"{words.STREET_TYPES} {words.UNITS} box": 8}))
            for _ in range(line.choose({1: 75, 2: 22, 3: 3})):
                add("any later word", line.draw(_STREET_WORD | {words.DIRECTION_WORDS: 8, words.STREET_TYPES: 5}))
        elif form == "one":
            add("one word", line.draw(_TOWN))
        else:
            add("first word", line.draw(_TOWN))
            if form == "link":
                for _ in range(line.choose({1: 8, 2: 2})):
                    add("link", line.pick(words.TOWN_LINKS))
            add(
                "last word",
                line.draw({_UNLISTED: 85, _WITH_TOWN_ENDING: 5, words.TOWN_ENDS: 4, "tyne wear": 4, words.TOWNS: 2}),
            )

    def _phrase(self, role: str, phrases: str) -> None:
        first, *rest, last = self.line.pick(phrases).split("_")
        self.line.add(f"other: start of a {role}", first)
        self.line.add(f"other: middle of a {role}", " ".join(rest))
        self.line.add(f"other: end of a {role}", last)

    def _country(self, rate: float) -> None:
        if self.line.chance(rate):
            self._comma(0.8)
            if self.line.chance(0.3):
                self._phrase("country", words.COUNTRIES_OF_SEVERAL_WORDS)
            else:
                self.line.add("other: country", self.line.pick(words.COUNTRIES))

    def _write_british(self) -> None:
        line = self.line
        if line.chance(0.97):
            if line.chance(0.14):
                self._unit("before")
                self._comma(0.85)
            has_name = line.chance(0.12)
            if has_name:
                self._building("before")
                self._comma()
            if line.chance(0.4 if has_name else 0.98):
                line.add("street: number", line.draw({"99 9 999": 90, "99?": 7, "9-99": 3}))
                self._comma(0.05)
            self._named_street()
            if line.chance(0.04):
                self._comma(0.5)
                self._unit("after")
            self._comma()
        if line.chance(0.25 if self.has_commas else 0.05):
            self._town("district", field="other")
            self._comma()
        self._town("british")
        if line.chance(0.2):
            self._comma()
            if line.chance(0.3):
                self._phrase("county", words.COUNTIES_OF_SEVERAL_WORDS)
            else:
                line.add("other: county", line.draw({words.COUNTIES: 5, "?a?shire": 5, "hampshire": 0.5}))
        if line.chance(0.93):
            self._comma(0.55)
            if line.chance(0.1):
                line.add("postcode: british", line.pick("??99?? ?99??"))
            else:
                line.add("postcode: outward", line.pick("??9 ??99 ?9 ?99 ??9?"))
                if line.chance(0.97):
                    line.add("postcode: inward", line.draw({"9??": 98, "1st 4th": 1, "9?9 ???": 1}))
        self._country(0.06)

    def _write_continental(self) -> None:
        line = self.line
        if line.chance(0.03):
            self._postcode_and_town("first")
            line.comma()
            self._street_before_its_number("last")
            return
        if line.chance(0.97):
            if self.country == "french":
                self._french_street()
            else:
                self._street_before_its_number("first")
            if line.chance(0.05):
                return
            self._comma()
        if line.chance(0.88):
            self._postcode_and_town("continental")
        else:
            self._town("continental")
            if line.chance(0.4):
                self._comma(0.5)
                line.add("postcode: after the town", line.pick("99999 9999"))
        if self.country == "french" and line.chance(0.1):
            line.add("other: cedex", "cedex")
            if line.chance(0.5):
                line.add("other: cedex number", line.pick("99"))
        if self.country == "spanish" and line.chance(0.25):
            line.comma()
            line.add("other: province", line.draw({words.TOWNS: 5, _UNLISTED: 5}))
        self._country(0.08)

    def _postcode_and_town(self, region: str) -> None:
        line = self.line
        if self.country == "dutch" and line.chance(0.65):
            line.add(f"postcode: dutch digits, {region}", line.pick("9999"))
            line.add(f"postcode: dutch letters, {region}", line.pick("??"))
        else:
            spellings = {"9999??": 8, "9999": 2} if self.country == "dutch" else {"99999": 86, "9999": 10, "?-99999": 4}
            line.add(f"postcode: {region}", line.draw(spellings))
        self._comma(0.06)
        self._town(region)

    def _french_street(self) -> None:
        line = self.line
        if line.chance(0.06):
            line.add("street: french flat", line.pick("appt bat appartement batiment residence apt"))
            line.add("street: french flat number", line.draw(_UNIT_ID))
            self._comma()
        if line.chance(0.92):
            line.add("street: french number", line.draw({"99 9 999": 92, "99? 9-99": 6, "9999": 2}))
            if line.chance(0.07):
                line.add("street: french number", line.pick("bis ter ?"))
            self._comma(0.3)
        self._type_and_name("french")
        if line.chance(0.06):
            self._comma()
            line.add("street: addition, first", line.draw({words.FLOORS: 7, "bp cs": 3}))
            line.add("street: addition, first", line.pick("9 99 ? 999"))

    def _type_and_name(self, role: str) -> None:
        line = self.line
        line.add(f"street: leading type, {role}", line.draw({words.LEADING_TYPES: 95, "c r gran": 5}))
        for _ in range(line.choose({1: 55, 2: 38, 3: 7})):
            for _ in range(line.choose({0: 60, 1: 27, 2: 13})):
                line.add(f"street: link, {role}", line.pick(words.STREET_LINKS))
            line.add(f"street: after a leading type, {role}", line.draw(_STREET_WORD | {"9 9999": 1, "via": 1}))

    def _street_before_its_number(self, place: str) -> None:
        line = self.line
        if self.country == "spanish" and line.chance(0.9):
            self._type_and_name(place)
            self._comma(0.6)
        elif line.chance(0.02):
            line.add(f"street: continental name, {place}", line.pick("postfach postbus apartado"))
            line.add(f"street: number after the name, {place}", line.pick("999 9999 999999 99999"))
            return
        else:
            for _ in range(line.choose({0: 58, 1: 30, 2: 9, 3: 3})):
                lists = {_UNLISTED: 60, words.STREET_LINKS: 33, words.TOWN_STARTS: 3, "9e st": 4}
                line.add(f"street: continental name, {place}", line.draw(lists))
            last_word = {"?a?strasse ?o?straat ?e?weg": 66, words.TRAILING_TYPES: 19, _UNLISTED: 15}
            line.add(f"street: end of a continental name, {place}", line.draw(last_word))
        if self.country == "spanish" and line.chance(0.15):
            line.add(f"street: sign of a number, {place}", line.pick("no num n"))
        line.add(
            f"street: number after the name, {place}",
            line.draw({"99 9 999": 82, "99?": 10, "9-99": 4, "99-?? s/n": 3, "9999": 1}),
        )
        additions = {0: 45, 1: 20, 2: 25, 3: 7, 4: 3} if self.country == "spanish" else {0: 90, 1: 8, 2: 2}
        for _ in range(line.choose(additions)):
            self._comma(0.4)
            line.add(
                f"street: addition, {place}",
                line.draw({words.FLOORS: 32, "?": 28, "9o": 22, "9 99": 14, "9o? 9o-?": 4}),
            )
