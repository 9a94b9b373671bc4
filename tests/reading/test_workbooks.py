"""Workbooks as other programs than Excel write them."""

import io
import re
import zipfile

import pytest

from forewarn.domain.errors import BadInput
from tests.reading.files import as_xlsx, good_ids, read, refusals, workbook_of


def rewritten(content, part, change):
    data = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            text = old.read(name).decode()
            if name.endswith(part):
                assert change(text) != text
                text = change(text)
            new.writestr(name, text)
    return data.getvalue()


SPELLINGS = {
    "a prefix": lambda xml: re.sub("<(/?)(?=[a-z])", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
    "other order": lambda xml: re.sub(r'<c (r="\w+")([^>]*?)>', r"<c\2 \1>", xml),
    "single quotes": lambda xml: xml.replace('"', "'"),
    "no places": lambda xml: re.sub(r' r="\w+"', "", xml),
    "indented": lambda xml: xml.replace("><", ">\n<").replace("<v>\n</v>", "<v/>"),
}


@pytest.mark.parametrize("cell", ["#REF!", "=TODAY()+30"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_cell_with_no_value_is_refused_however_the_sheet_is_written(tmp_path, spelling, cell):
    book = workbook_of([["email", "expires"], ["ann@example.com", cell], ["bo@example.com", 46568]])
    rows = read(tmp_path, rewritten(as_xlsx(book), "sheet1.xml", SPELLINGS[spelling]))
    assert (good_ids(rows), refusals(rows)) == (["bo@example.com"], [(2, "expires")])


def test_a_small_workbook_that_repeats_one_long_text_is_refused_before_it_is_loaded(tmp_path):
    cells = '<row><c t="s"><v>0</v></c></row>' * 1000
    content = rewritten(
        as_xlsx(workbook_of([["email"]])),
        "sheet1.xml",
        lambda xml: re.sub("<sheetData>.*</sheetData>", f"<sheetData>{cells}</sheetData>", xml),
    )
    data = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in set(old.namelist()) - {"xl/sharedStrings.xml"}:
            new.writestr(name, old.read(name))
        new.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 30_000}</t></si></sst>")
    with pytest.raises(BadInput, match="unpacks to more than 16 MB"):
        read(tmp_path, data.getvalue())
