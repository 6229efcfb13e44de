import datetime

import databento_dbn as dbn
import pytest
import zstandard

from tuiwatch.bench.ohlcv import load_ohlcv
from tuiwatch.core.errors import UsageError

DAYS = [datetime.date(2024, 1, 1) + datetime.timedelta(days) for days in range(250)]
RANGE = "2024-01-01T00:00:00Z", "2024-09-06T00:00:00Z"


def encoded(count, schema=dbn.Schema.OHLCV_1D):
    metadata = dbn.Metadata(
        dataset="TEST",
        start=0,
        stype_in=dbn.SType.RAW_SYMBOL,
        stype_out=dbn.SType.INSTRUMENT_ID,
        schema=schema,
        symbols=["ESH4"],
    )
    bars = [
        dbn.OHLCVMsg(
            int(dbn.RType.OHLCV_1D),
            1,
            7,
            (1704067200 + 86400 * day) * 10**9,
            100 * 10**9,
            102 * 10**9,
            99 * 10**9,
            101_500_000_000,
            1200,
        )
        for day in range(count)
    ]
    return metadata.encode() + b"".join(map(bytes, bars))


def table(header, row, days=DAYS):
    return "\n".join([header, *(row.format(day) for day in days)])


@pytest.mark.parametrize(
    "content",
    [
        encoded(250),
        zstandard.compress(encoded(250)),
        table("date,open,high,low,close,volume", "{},100,102,99,101.5,1200").encode(),
        table(
            "Prices\r\n\r\nDate; Open; High; Low; Close; Volume",
            "{:%d.%m.%Y};100;102;99;101,5;1.200",
        ).encode("utf-16"),
        table(
            "Date,Close/Last,Volume,Open,High,Low",
            '{:%m/%d/%Y},$101.50,"1,200",$100,$102,$99',
            DAYS[::-1],
        ).encode("utf-8-sig"),
        table(
            "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<VOL>",
            "{:%Y.%m.%d}\t00:00\t100\t102\t99\t101.5\t1.2K",
        ).encode(),
    ],
    ids=range(6),
)
def test_bars_read_the_same_in_every_form(tmp_path, content):
    (tmp_path / "bars").write_bytes(content)
    bars = load_ohlcv(str(tmp_path / "bars"))
    info = bars.info()
    assert (info.total_bars, (info.date_range.start, info.date_range.end)) == (250, RANGE)
    assert bars.series[0].ohlcv[-1].tolist() == [100, 102, 99, 101.5, 1200]


@pytest.mark.parametrize(
    "form", ["%Y/%m/%d", "%d %B %Y", "%d-%b-%y", "%b %d %Y %I:%M %p", "%d/%m/%y", "%Y%m%d %H%M%S"]
)
def test_dates_as_people_write_them(tmp_path, form):
    (tmp_path / "bars").write_text(table("date,open,high,low,close", f"{{:{form}}},1,1,1,1"))
    dates = load_ohlcv(str(tmp_path / "bars")).info().date_range
    assert (dates.start, dates.end) == RANGE


@pytest.mark.parametrize(
    "dates",
    [
        ["13/01/2024", "01/14/2024"],
        ["5 Jan 2024", "Jan 2024"],
        ["5 Jan 2024", "Sat Jan 6"],
        ["5 Jan 2024", "6 Jan 2024 09:30 EST"],
    ],
)
def test_a_date_is_refused_where_it_would_have_to_be_guessed(tmp_path, dates):
    (tmp_path / "bars").write_text(table("date,open,high,low,close", "{},1,1,1,1", dates))
    with pytest.raises(UsageError, match=f"'{dates[1]}' on line 3, which is not a date"):
        load_ohlcv(str(tmp_path / "bars"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (encoded(0), "has no bars"),
        (encoded(2), "has only 2 bars"),
        (encoded(0, dbn.Schema.TRADES), "trades"),
        (b"", "is empty"),
        (b"step,loss\n1,0.5\n", "does not hold OHLCV bars"),
        (
            table("date,open,high,low,close", "{},100,102,99,oops").encode(),
            "'oops' as the close on line 2",
        ),
        (
            table("date,open,high,low,close", "01/02/2024 {:%m:%d},1,1,1,1").encode(),
            "the day or the month",
        ),
    ],
    ids=range(7),
)
def test_what_is_not_enough_bars_gets_a_clear_error(tmp_path, content, cause):
    (tmp_path / "bars").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        load_ohlcv(str(tmp_path / "bars"))
