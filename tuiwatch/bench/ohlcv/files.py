"""Loads a file of bars. Its first bytes decide the format, whatever its name is."""

import gzip
import stat
import zlib
from pathlib import Path

from tuiwatch.bench.ohlcv.dbn import read_dbn
from tuiwatch.bench.ohlcv.series import OhlcvBuilder, OhlcvData, OhlcvError
from tuiwatch.bench.ohlcv.synthetic import synthetic_ohlcv
from tuiwatch.bench.ohlcv.table import read_table
from tuiwatch.core.encoding import decode_file
from tuiwatch.core.errors import UsageError, describe
from tuiwatch.core.units import format_size

MAX_FILE_BYTES = 500 * 10**6

_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"
_UNSUPPORTED = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"PAR1": "a Parquet file",
}


def load_ohlcv(source: str | None) -> OhlcvData:
    """The bars in a file; without one, the synthetic series."""
    if source is None:
        return synthetic_ohlcv()
    try:
        return _read(_contents(Path(source).expanduser())).build(source)
    except OhlcvError as error:
        raise UsageError(f"{source} {error}.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"{source} is a damaged gzip file: {error}.") from None
    except OSError as error:
        raise UsageError(f"Cannot read the bars: {describe(error)}.") from None


def _contents(path: Path) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OhlcvError("is not a file. Name one DBN or CSV file")
    if status.st_size <= MAX_FILE_BYTES:
        with path.open("rb") as file:
            reader = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file
            data = reader.read(MAX_FILE_BYTES + 1)
        if len(data) <= MAX_FILE_BYTES:
            return data
    raise OhlcvError(f"holds more than {format_size(MAX_FILE_BYTES)}. Use a shorter period")


def _read(data: bytes) -> OhlcvBuilder:
    if data.startswith(_ZSTD) or (data.startswith(b"DBN") and data[3:4] < b" "):
        return read_dbn(data, compressed=data.startswith(_ZSTD))
    if unsupported := _UNSUPPORTED.get(data[:4]):
        raise OhlcvError(f"is {unsupported}. Save the bars as CSV or DBN")
    return read_table(decode_file(data))
