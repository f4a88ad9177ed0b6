import numpy as np
import pandas as pd

from rclab_hw.support.tables import write_csv


def test_write_csv_escapes_formulas_but_not_numbers(tmp_path):
    write_csv(
        tmp_path / "t.csv", {"=name": ["=1+1", " @x", "a,b"], "value": np.array([-1.5, 2, 3])}
    )
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines == ["'=name,value", "'=1+1,-1.5", "' @x,2.0", '"a,b",3.0']


def test_write_csv_keeps_equal_length_lists_as_cells(tmp_path):
    write_csv(path := tmp_path / "t.csv", pd.DataFrame({"a": [[1, 2], [3, 4]]}))
    assert path.read_text().splitlines() == ["a", '"[1, 2]"', '"[3, 4]"']
