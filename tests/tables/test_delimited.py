"""Text files as people save them read as the clean file does."""

import gzip

import pytest

from steepest.errors import InputError
from steepest.tables.reader import load_table, read_table

HEADER = "city,price,rooms\n"
BODY = "Zürich,1200.5,3\nMálaga,80.25,2\nTromsø,310.0,5\nZürich,45.75,1\n"
CLEAN = HEADER + BODY
COLUMNS = {
    "city": ["Zürich", "Málaga", "Tromsø", "Zürich"],
    "price": [1200.5, 80.25, 310.0, 45.75],
    "rooms": [3, 2, 5, 1],
}
LINES = CLEAN.splitlines()

SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "a space after the separator": CLEAN.replace(",", ", "),
    "spaces around the separator": CLEAN.replace(",", " | "),
    "a space before quotes": "\n".join('"' + line.replace(",", '", "') + '"' for line in LINES),
    "all in quotes": "\n".join('"' + line.replace(",", '","') + '"' for line in LINES),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "no final newline": CLEAN.rstrip(),
    "UTF-8 with a BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-le"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("ü", "u\u0308", 1),
    "gzip": gzip.compress(CLEAN.encode()),
    "a title": "Sales report\n" + CLEAN,
    "a title with a comma": "Sales, first quarter\n\n" + CLEAN,
    "a title as a sheet saves it": "Sales,,\n,,\n" + CLEAN,
    "details above": "Exported:,2024-01-31\nBy,Accounts\nRows,4\n\n" + CLEAN,
    "comments above": "# Source: survey, wave 2, all\n# Units: EUR\n" + CLEAN,
    "group names above": "Place,Facts,\n" + CLEAN,
    "units below the header": HEADER + ",EUR,count\n" + BODY,
    "dashes for units": HEADER + ",-,-\n" + BODY,
    "empty rows": "\n\n" + CLEAN.replace("2\n", "2\n\n,,\n  \n") + "\n,,\n\n",
    "empty columns": "".join(f",{line.replace(',', ',,', 1)},\n" for line in LINES),
    "a separator ending each row of data": HEADER + BODY.replace("\n", ",\n"),
    "totals": CLEAN + "Total,1636.5,11\n",
    "some totals": CLEAN + "\nGrand total:,1636.5,\n",
    "totals without a label": CLEAN + ",1636.5,11\n",
    "totals and averages": CLEAN + "Total,1636.5,11\nAverage,409.13,2.75\n",
    "footnotes": CLEAN + "\nAll prices are net\nSource: survey\n",
    "a code fence": f"```csv\n{CLEAN}```\n",
    "two files joined": "\n".join([*LINES[:3], LINES[0], *LINES[3:]]),
    "padded names": " city ,price\u00a0,  rooms\n" + BODY,
}


@pytest.mark.parametrize("form", SAME)
def test_reads_as_the_clean_file(load, form):
    table = load(SAME[form])
    assert table.frame.to_dict(as_series=False) == COLUMNS
    assert [column.kind for column in table.columns] == ["category", "number", "number"]


@pytest.mark.parametrize("form", SAME)
def test_reads_as_the_model_remembers(load, form):
    expect = load(CLEAN).columns
    assert load(SAME[form], expect=expect).frame.to_dict(as_series=False) == COLUMNS


def test_each_decision_is_noted_and_rows_keep_their_numbers(load):
    table = load("Sales\n\n" + CLEAN.replace("2\n", "2\n\n") + "Total,1636.5,11\n")
    assert table.file_rows.to_list() == [4, 5, 7, 8]
    assert table.notes == (
        "Cells are separated by commas.",
        "Skipped row 1, above the table.",
        "Skipped row 9, the totals.",
        "Skipped empty rows (1).",
    )


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        (["£5", "£12"], "cp1252"),
        (["Peña", "Muñoz"], "cp1252"),
        (["Wrocław", "Białystok"], "cp1250"),
        (["Москва", "Казань"], "cp1251"),
        (["Αθήνα", "Πάτρα"], "cp1253"),
        (["東京都", "大阪府"], "cp932"),
        (["北京市", "上海市"], "gbk"),
        (["Łódź", "東京都"], "utf-8"),
    ],
)
def test_a_few_letters_far_down_show_the_encoding(load, words, encoding):
    text = "note,n\n" + "plain words,1\n" * 30_000 + "".join(f"{word},2\n" for word in words)
    assert load(text.encode(encoding)).raw["note"].tail(2).to_list() == words


def test_the_encoding_can_be_given(load):
    assert load("a,b\nGenève,1\n".encode("mac-roman"), encoding="mac-roman").raw[0, 0] == "Genève"
    for wrong, message in [
        ("utf-8", "not UTF-8"),
        ("ascii", "--encoding"),
        ("utf-9", "not a known"),
    ]:
        with pytest.raises(InputError, match=message):
            load(CLEAN.encode("cp1252"), encoding=wrong)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (BODY, "column_1 column_2 column_3", 4),
        ("1,2\n3,4\n5,6\n", "column_1 column_2", 3),
        ("0,1,2\n1,1,0\n2,0,1\n", "column_1 column_2 column_3", 3),
        ("2000,3,399900\n1600,3,329900\n2400,3,369000\n852,2,1\n", "column_1 column_2 column_3", 4),
        ("a,,\nb,2,3\nc,4,5\nd,6,7\na,8,9\n", "column_1 column_2 column_3", 4),
        ("?,1.5,x\n2,2.5,y\n3,3.5,x\n", "column_1 column_2 column_3", 3),
        ("ham\tsee you\nspam\twin now\nham\tok\nham\tfine\n", "column_1 column_2", 4),
        ("label\ttext\nspam\twin now\nham\tok\nham\tfine\nham\tyes\n", "label text", 4),
        ("name,town\nAda,Oslo\nBo,Lima\n", "name town", 2),
        (",name,town\n0,Ada,Oslo\n1,Bo,Lima\n", "column_1 name town", 2),
        (",x\n0,1.5\n1,2.5\n", "column_1 x", 2),
        ('"x","y"\n"1",5,6\n"2",7,8\n"3",9,1\n', "column_1 x y", 3),
        ("0,1,2\n0.5,1.5,2.25\n0.25,3.5,1.5\n", "0 1 2", 2),
        ("0,1,label\n5,7,1\n3,3,0\n4,9,1\n", "0 1 label", 3),
        ("land,2019,2020\nChad,1500,1700\nPeru,2500,2100\n", "land 2019 2020", 2),
        ("land,2019\nChad,1.5\nPeru,2.5\nFiji,3.5\nMali,2.0\n", "land 2019", 4),
        ("land,2024-01-01,2024-01-02\nChad,1,7\nPeru,2,2\n", "land 2024-01-01 2024-01-02", 2),
        ("a,a,A,a_2\n1,2,3,4\n", "a a_3 A a_2", 1),
        ("# x,y\n1.5,2\n3.5,4\n", "x y", 2),
        ("#,name\n1,Ada\n2,Bo\n", "# name", 2),
        ("size\n1,5\n2,25\n3\n", "size", 3),
        ("text\nhello, you\nbye\nsee you\none, two, three\n", "text", 4),
        ("when\n2024-01-01 10:00\n2024-01-02 11:00\n", "when", 2),
        ("1.5\n2.5\n3.5\n", "column_1", 3),
        ("id,tags\n1,a|b\n2,c|d\n3,e|f\n", "id tags", 3),
        ("1,5;2,5\n3,5;4,5\n", "column_1 column_2", 2),
    ],
)
def test_the_header(load, text, names, rows):
    frame = load(text).frame
    assert (frame.columns, frame.height) == (names.split(), rows)


@pytest.mark.parametrize(
    "text",
    [
        "   1.5000000e+00   2.0000000e+00\n  -3.5000000e+00   4.0000000e+00\n",
        "1.5 2\r\n-3.5 4 \r\n",
        "# Created by Octave 9\n# name: X\n# type: matrix\n# rows: 2\n 1.5 2\n -3.5 4\n",
        "# x y\n1.5 2\n-3.5 4\n",
        '"x 1" "y"\n1.5 2\n-3.5 4\n',
    ],
)
@pytest.mark.parametrize("name", ["data.txt", "data.dat", "data.mat"])
def test_numbers_between_spaces(load, text, name):
    assert load(text, name).frame.rows() == [(1.5, 2), (-3.5, 4)]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('5" nail', '5" nail'),
        ('"Hello" she said', '"Hello" she said'),
        ('"never closed', '"never closed'),
        ('"say "hi" now"', 'say "hi" now'),
        ('"say \\"hi\\", now"', 'say "hi", now'),
        ('"say ""hi"", now"', 'say "hi", now'),
        ('"two\nlines, here"', "two\nlines, here"),
        ('="007"', "007"),
        ("#1 seller", "#1 seller"),
    ],
)
def test_quotes_and_hashes_lose_no_row(load, written, meant):
    table = load(f'note,n\nfirst,1\n{written},2\n"a, b",3\n{written},4\nlast,5\n')
    assert table.raw["note"].to_list() == ["first", meant, "a, b", meant, "last"]


def test_quotes_do_not_join_tabbed_lines(load):
    table = load('ham\tfine\nham\t"Wait\nspam\tWin\nham\tdone"\nham\tok\n')
    assert table.raw["column_2"].to_list() == ["fine", '"Wait', "Win", 'done"', "ok"]


@pytest.mark.parametrize("last", ["Total,12.5,2", "Mean,12.5,2", "Oslo,,", "Source Street,,"])
def test_a_last_row_of_data_stays(load, last):
    assert load(CLEAN + last).frame.height == 5


def test_rows_of_data_are_not_taken_for_notes_or_units(load):
    assert load("label,text\na,one\nb,two\n,Note: three\n").frame.height == 3
    assert load("text,label\none,\ntwo,\nNote: three,\n").frame.height == 3
    with pytest.raises(InputError, match="row 2, column 'n': 'tbd' is not a number"):
        load("label,n\n,tbd\na,1.5\nb,2.5\nc,3.5\n")


def test_a_row_with_a_cell_too_many_or_too_few_is_named(load):
    with pytest.raises(InputError, match="row 6, has 4 cells where the table has 3"):
        load(CLEAN + "Washington, DC,5.5,2\n" + BODY)
    with pytest.raises(InputError, match="row 2, has 4 cells where the table has 3"):
        load(CLEAN.replace(".", ","))
    with pytest.raises(InputError, match="row 6, has 2 of the table's 3 cells"):
        load(CLEAN + "Oslo,5\n" + BODY)
    with pytest.raises(InputError, match="row 7, has 2 of the table's 3 cells"):
        load(CLEAN + '"Two\nlines",5.5,\nOslo,5')


def test_gaps_left_off_many_rows_are_gaps(load):
    assert load(CLEAN + "Oslo,5.5\n" * 9).frame["rooms"].null_count() == 9


@pytest.mark.parametrize(
    "late",
    ["", "7,1.6,2.5,x\n", "7,NA,?,x\n", '7,1,2.5,5" x\n', "\nTotal,,,\n", "code,n,size,tag\n"],
)
def test_the_short_cut_for_large_files_changes_nothing(tmp_path, late):
    rows = "".join(f"{10_000 + row},{row % 13},{row % 7}.50,some padding\n" for row in range(2000))
    path = tmp_path / "large [1].csv"
    path.write_text(f"Title\n\ncode,n,size,tag\n{rows * 90}01234,5,,x\n{late}")
    verbatim, quick = load_table(path), load_table(path, verbatim=False)
    assert quick.frame.equals(verbatim.frame)
    assert (quick.columns, quick.notes) == (verbatim.columns, verbatim.notes)
    assert quick.file_rows.equals(verbatim.file_rows)
    assert verbatim.raw["size"][0] == "0.50"
    assert "01234" in read_table(path)["code"]


def test_a_stray_quote_deep_in_a_large_file_is_kept(tmp_path):
    path = tmp_path / "late.csv"
    row = '1,"' + "some, words " * 40 + '"\n'
    path.write_text("n,note\n" + row * 20_000 + '2,"say "hi" now"\n' + row)
    assert read_table(path)["note"][-2] == 'say "hi" now'
