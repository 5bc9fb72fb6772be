"""Details of the text that a person is shown."""

from support_inprocess import in_process

from uams_hybrid.cli.invocation import warn


def test_a_report_and_a_warning_cannot_steer_the_terminal(root, memory, capsys):
    memory.tasks.add("Clear \x1b[2J the screen")
    shown = in_process(root, "task", "list", "--format", "text").stdout
    warn("a file is named \x1b[2J")
    for text in (shown, capsys.readouterr().err):
        assert "[2J" in text and "\x1b" not in text


def test_only_a_page_that_has_a_next_one_offers_it(root, memory):
    for number in range(2):
        memory.write("T", f"Note {number}.")
    pages = [in_process(root, "list", "--limit", 1, "--offset", at, "--format", "text") for at in (0, 1)]
    assert ["shows the next" in page.stdout for page in pages] == [True, False]
