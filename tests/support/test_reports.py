from math import nan

from rclab_hw.support.reports import format_report_lines


def test_missing_metric_is_formatted_as_dash():
    lines = dict(format_report_lines({"nmse": nan, "ridge": None, "rmse": 0.25}))
    assert lines == {"nmse": "-", "ridge": "-", "rmse": "0.25"}
