"""Names are read as they were written, or the file is refused and the message names --encoding."""

import pytest

from pprl.core.errors import InputError

WESTERN = [
    "François Hélène Lefèvre Anaïs",
    "Müller Weiß Özdemir",
    "José Muñoz João Conceição",
    "Søren Åse Sæther Þór Guðrún",
    "Niccolò Cantù O’Brien",
    "Zoë",
    "Zoë Brontë",
    "Núñez",
    "Borzomì Donà BOLDÙ Giosuè",
    "said“no”twice",
    "MÜLLER FRANÇOIS MUÑOZ SØREN HÉLÈNE JOÃO GUÐRÚN “BOB”",
    "£5 37°C 5€ µg ½",
    "5€",
]
OTHERS = [
    ("cp1250", "Łukasz Wałęsa"),
    ("cp1250", "ŁUKASZ WAŁĘSA"),
    ("cp1251", "ИВАН ПЕТРОВ"),
    ("cp1250", "Jiří Dvořák"),
    ("cp1250", "Győző Szűcs"),
    ("cp1250", "Kovačić Marić"),
    ("iso-8859-2", "Michał Wiśniewski"),
    ("cp1251", "Иван Петров"),
    ("koi8-r", "Иван Петров"),
    ("cp1253", "Γιώργος Μαρία"),
    ("cp1254", "Ayşe Yılmaz"),
    ("cp1257", "Jānis Bērziņš"),
    ("cp850", "Müller Schäfer"),
    ("cp850", "Jörg Sönke"),
    ("cp1250", "Kovač Petrič"),
    ("mac-roman", "José Müller"),
    ("shift_jis", "山田 たろう"),
    ("utf-16-le", "Ann Lee"),
    ("utf-16-be", "Иван Петров"),
    ("cp037", "Ann Lee"),
]


def table_of(names):
    return "id,surname\n0,Lee\n" + "".join(f"{number},{name}\n" for number, name in enumerate(names.split(), 1))


@pytest.mark.parametrize("names", WESTERN)
def test_unicode_and_windows_1252_need_no_option(read_file, names):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        table = read_file(table_of(names).encode(encoding))
        assert table["surname"].to_list()[1:] == names.split()
        assert bool(table.notes) == (encoding == "cp1252")


@pytest.mark.parametrize(("encoding", "names"), OTHERS, ids=range(len(OTHERS)))
def test_another_encoding_is_refused_until_it_is_named(read_file, encoding, names):
    content = table_of(names).encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read_file(content)
    assert read_file(content, encoding=encoding)["surname"].to_list()[1:] == names.split()


@pytest.mark.parametrize("encoding", [None, "utf-8"])
@pytest.mark.parametrize("stray", [b"\xe9", b"\x81"])
def test_a_stray_byte_in_utf8_is_refused_by_its_line(read_file, stray, encoding):
    with pytest.raises(InputError, match=r"mend line 4.*--encoding"):
        read_file(table_of("José").encode() + b"2,Ren" + stray, encoding=encoding)


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-16"])
def test_a_unicode_file_is_not_garbled_by_the_option_that_another_file_needs(read_file, saved_as):
    assert read_file(table_of("Wałęsa").encode(saved_as), encoding="cp1250")["surname"][1] == "Wałęsa"


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_an_unknown_encoding_is_refused(read_file, encoding):
    with pytest.raises(InputError, match="--encoding takes"):
        read_file(table_of("Ng"), encoding=encoding)
