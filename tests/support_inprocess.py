"""Running the command in the test's own process, where starting a new one is not what is tested."""

import pytest

from uams_hybrid.cli.app import run


@pytest.fixture
def command(capsys):
    """Returns the output of `uams ARGUMENTS`, or its error stream if it is to end with another `code`."""

    def output(*arguments, code=0):
        with pytest.raises(SystemExit) as ended:
            run(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert ended.value.code == code, err
        return err if code else out

    return output
