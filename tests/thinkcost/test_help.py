import re

from thinkcost.cli import HEADINGS, main


def test_help_has_each_command_under_one_heading(cli):
    shown = [name for name, command in main.commands.items() if not command.hidden]
    listed = [
        line.split()[0] for line in cli("--help").output.splitlines() if re.match(r"  \S", line)
    ]
    assert [listed.count(name) for name in shown] == [1] * len(shown)
    assert all(f"\n{heading}:\n" in cli("--help").output for heading in HEADINGS)
