"""Excel workbooks and Parquet files, as the rows of text that a CSV file of them would hold."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import date, time
from pathlib import Path

from fac.core import limits
from fac.core.errors import FacError
from fac.core.extras import require


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Return the rows of each visible sheet, by its name. A formula gives the value that it was saved with."""
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_file_size(path, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"), closing(load_workbook(path, True, data_only=True)) as workbook:
            found = {}
            for sheet in workbook.worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some programs record them wrongly
                    found[sheet.title] = [[unescape(_format_cell(value)) for value in row] for row in sheet.values]
            return found
    except (FacError, OSError):
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile and the XML parser raise
        raise FacError(f"{path} is not an Excel workbook ({error}); save it as .xlsx, without a password") from error


def read_parquet(path: Path) -> Iterator[list[str]]:
    """Yield the names of the columns, and then each row. pandas' nameless index is left out."""
    require("pyarrow", "parquet", f"reading {path}")
    import pyarrow
    from pyarrow import parquet

    try:
        with path.open("rb") as stream, parquet.ParquetFile(stream) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            limits.check_file_size(path, max(sum(group.total_byte_size for group in groups), file.metadata.num_rows))
            yield ["" if name.startswith("__index_level_") else name for name in file.schema_arrow.names]
            for batch in file.iter_batches():
                for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    yield [_format_cell(value) for value in row]
    except (pyarrow.ArrowException, UnicodeDecodeError) as error:
        raise FacError(f"{path} is not a Parquet file ({str(error).splitlines()[0]}); write it again") from error


def _format_cell(value: object) -> str:
    """Whole numbers lose their point, since both formats keep them as floats."""
    match value:
        case None:
            return ""
        case float() if value != value:
            return ""
        case float() if value.is_integer():
            return str(int(value))
        case date() | time():
            return value.isoformat()
        case bytes():
            return value.decode()
        case _:
            return str(value)
