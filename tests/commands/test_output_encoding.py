"""Output in an encoding that lacks some of the text, as when Windows redirects it to a file."""

import io
import json
from contextlib import redirect_stdout

import pytest

from forewarn_cli import main
from tests.support import content_folder

NAME = "山田😀 Søren"


def output_in(encoding, *arguments):
    out = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    with redirect_stdout(out), pytest.raises(SystemExit) as stop:
        main.run([str(argument) for argument in arguments])
    assert not stop.value.code
    return out.buffer.getvalue().decode(encoding)


@pytest.mark.parametrize(("encoding", "shown"), [("cp1252", "Søren"), ("ascii", "S\\xf8ren")])
def test_what_the_encoding_lacks_is_escaped_and_json_stays_exact(tmp_path, encoding, shown):
    content = content_folder(tmp_path, {"en/reminder.txt": NAME})[0]
    rows = tmp_path / "rows.csv"
    rows.write_text(f"email,expires_at,name,備考\nann@example.com,2027-06-30,{NAME},x\n", "utf-8")

    preview = output_in(encoding, "preview", "--content", content)
    assert f"\\u5c71\\u7530\\U0001f600 {shown}" in preview
    assert "\\u5099\\u8003" in output_in(encoding, "read", rows)
    assert json.loads(output_in(encoding, "read", rows, "--json"))["name"] == NAME
    assert "--config-env" in output_in(encoding, "import", "--help")
