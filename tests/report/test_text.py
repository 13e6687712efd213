from steepest.report.text import safe, safe_lines


def test_what_a_terminal_would_obey_is_spelled_out():
    assert safe("a\x1b[2J\r\n\x9b\u202e\ud800") == r"a\x1b[2J\r\n\x9b\u202e\ud800"
    assert safe_lines("a\x07\nb") == "a\\x07\nb"


def test_ordinary_text_is_left_alone():
    assert safe("[bold]Größe 値段 \\ 🙂") == "[bold]Größe 値段 \\ 🙂"
