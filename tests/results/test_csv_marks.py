"""CSV marks only what is at risk, since programs read it too."""

from hushmeter.export.spreadsheet import guard_texts
from hushmeter.result import Result


def test_a_word_that_starts_like_a_month_is_no_date():
    rows = [("market-1",), ("Junction 4",), ("DECIMAL(18,3)",), ("March 1",), ("sept2",)]
    marked = [text for (text,) in guard_texts(Result(["cohort"], rows)).rows if text[0] == "'"]
    assert marked == ["'March 1", "'sept2"]


def test_a_padded_month_is_left_as_it_is():
    assert guard_texts(Result(["meter", "month"], [("03", "03")])).rows == [("'03", "03")]
