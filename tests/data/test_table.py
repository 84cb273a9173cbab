import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qrbm_compile.data.readers import read_data
from qrbm_compile.errors import QRBMError

CLEAN = "rms,peak,label\n1.5,-2,ok\n0.25,3e-2,worn\n7,8.125,ok\n"
pytestmark = pytest.mark.filterwarnings("ignore:.*(left out|filled)")
ROWS = [[1.5, -2], [0.25, 0.03], [7, 8.125]]


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_data(tmp_path / "t.csv", **options)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        "# " + CLEAN.replace(",", "   "),
        "# " + CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n  \n"),
        CLEAN.replace("\n", ",,\n,,,\n"),
        "Gearbox 7, 2024\nRig,3\n\n" + CLEAN,
        "Run 3, 2024\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Category,bearing\n" + CLEAN.replace("label", "Kind"),
        CLEAN.replace("label", " Label"),
        CLEAN.replace("label", "labels"),
        CLEAN.replace("label", "Class"),
        CLEAN.replace("label", "Kind"),
        CLEAN.replace("label", "Kind\nmm,kg,-"),
        CLEAN.replace("label", "label\n-,-,-"),
        CLEAN.replace("label", "label,remarks")
        .replace("ok", "ok,")
        .replace("worn", 'worn,"a\n\nb"'),
        CLEAN.replace("label", "label\ng,m/s^2,"),
        CLEAN.replace("label", "label\n[lbf],-,-"),
        CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"').replace("8.125", '"8,125"'),
        ",rms,peak,label\n0,1.5,-2,ok\n1,0.25,3e-2,worn\n2,7,8.125,ok\n",
        "Id,rms,peak,Kind\n,-,-,\n1,1.5,-2,ok\n2,0.25,3e-2,worn\n3,7,8.125,ok\n",
        "label,ID,rms,peak\nok,齿1,1.5,-2\nworn,b,0.25,3e-2\nok,c,7,8.125\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    dataset = read(text)
    assert dataset.rows.tolist() == ROWS
    assert dataset.labels.tolist() == ["ok", "worn", "ok"]
    assert dataset.recipe.columns == ("rms", "peak")


@settings(max_examples=100, deadline=None)
@given(
    rows=st.lists(st.tuples(*[st.floats(-1e30, 1e30)] * 2), min_size=1, max_size=5),
    label=st.sampled_from(["a, b", 'the 5" gear', "=1+1", "[red]", "磨损", "x; 2", "7", "#1"]),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    order=st.permutations(range(3)),
)
def test_what_the_csv_module_writes_comes_back(
    tmp_path_factory, rows, label, separator, quoting, order
):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        lines = [("a", "b", "label"), *((*row, label) for row in rows)]
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerows([line[n] for n in order] for line in lines)
    dataset = read_data(path)
    assert np.array_equal(dataset.rows[:, np.argsort(dataset.recipe.columns)], rows)
    assert set(dataset.labels) == {label}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("8.125", "1e999", "line 4, column 'peak'"),
        ("8.125", '"1,234"', "line 4, column 'peak'.*decimal mark"),
        ("worn", "worn,1", "line 3: the row has 4 cells, not 3"),
        ("1.5,", "", "line 2: the row has 2 cells"),
        ("worn", '"worn', "line 3: a quote is not closed"),
        ("worn", "w" * 300, "line 3, column 'label'.*longer"),
        ("peak", "RMS", "more than one column named"),
        ("0.25", "about 3", "line 3, column 'rms': 'about 3' is not a number"),
        ("8.125,ok", "8.125,ok,1", "line 4: the row has 4 cells"),
        ("1.5,-2,ok", "1.5,-2,ok,1", "line 2: the row has 4 cells"),
        (CLEAN, 'a,label\n"1,234.5",x\n"2,345.5",y\n', "line 2, column 'a'.*--ignore"),
        (CLEAN, "a;b;label\n38;987;x\n40;1.234;y\n", "'1.234' may mark decimals or thousands"),
        (CLEAN, "a\tlabel\n987\tx\n1.234\ty\n", "'1.234' may mark decimals or thousands"),
        (CLEAN, "1,2,3\n5,1,3\n0,0,2\n", "header or data"),
        (CLEAN, 'a,b,label\n1,"1,234.5",x\n2,"2,345.5",y\n', "line 2, column 'b': '1,234.5'"),
        (CLEAN, 'a,label\n1,"x\ny"\nz,y\n2,y\n', "line 4, column 'a'"),
        (CLEAN, "1,05\n2,17\n", "'1,05' may be one number .* or two.* Name the columns"),
        (CLEAN, "Rig 7\nData\n504,72\n653,697\n", "may be one number"),
        (CLEAN, "1,5\n2,7\n", "may be one number"),
        (CLEAN, "Acceleration, g\n1,5\n2,7\n", "may be one number"),
        (CLEAN, "a,label\n?,x\n,y\n1,\n", "line 2, column 'a': the value is missing"),
        (CLEAN, "", "no rows of data"),
        (CLEAN, "0,1,label\n", "no rows of data"),
        (CLEAN, "rms,peak,label\n", "no rows of data"),
        (CLEAN, "a\tlabel\n1,234\tx\n12\ty\n", "decimals or thousands"),
        (CLEAN, "a;label\n1,5;x\n1.234;y\n", "line 3.*decimal mark"),
        (CLEAN, "1,x,3\n4,5,6\n7,8,9\n", "line 1, column 2"),
        (CLEAN, "a,b,c\n1,2\n4,5,6\n7,8,9\n", "line 2: the row has 2 cells"),
        (CLEAN, "a,b,c\n1,x,x\n4,5,6\n7,8,9\n", "line 2, column 'b'"),
        (CLEAN, "a,b\n#DIV/0!,#DIV/0!\n4,5\n7,8\n", "line 2, column 'a'"),
        (CLEAN, "a,b\n#DIV/0!,#REF!\n4,5\n7,8\n", "line 2, column 'a'"),
        (CLEAN, "a,b\nERR,ERR\n4,5\n7,8\n", "line 2, column 'a'"),
        (CLEAN, "a\n−0.5\n1.5\n2.5\n", "line 2, column 'a'"),
        (CLEAN, "０．５\n1.5\n2.5\n", "line 1, column 1"),
        (CLEAN, "UDI,400\n" + "".join(f"{n},0.5\n" for n in range(9)), "line 1, column 1"),
        (CLEAN, "0,1\n1,1\n0,0\n", "header or data"),
        (CLEAN, "0,1,2\n5,1,3\n0,0,2\n", "header or data"),
        ("0.25,3e-2,worn", "0.25", "line 3: the row has 1 cell"),
    ],
)
def test_a_fault_is_named_with_its_place(read, old, new, message):
    with pytest.raises(QRBMError, match=f"t.csv.*{message}"):
        read(CLEAN.replace(old, new))


def test_a_fault_far_down_has_its_own_line_number(read):
    with pytest.raises(QRBMError, match="line 40002, column 'b'"):
        read("a,b\n" + "1.5,2.5\n\n" * 20_000 + "1.5,x\n" + "1.5,2.5\n" * 9)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_get_advice(read, encoding):
    with pytest.raises(QRBMError, match="CSV UTF-8"):
        read(CLEAN.replace("worn", "usé"), encoding)


@pytest.mark.parametrize(
    ("text", "channel"),
    [
        (
            "Title:\trig_20_0\t\t\nFrequency\tLimit\t2000\t\nLegend\tC1\tC2\tC3\n\t\t\t\n"
            "Volts/Unit\t1\t1\t\nData\t\t\t\n9\t0.5\t7\t\n9\t-0.25\t7\t\n",
            2,
        ),
        ("  1.0e-002  5.0000e-001  4.9e+000\r\n  1.0e-002 -2.5000e-001  4.9e+000\r\n", "2"),
        ("a1,a2,a3\n9,0.5,7\n9,-0.25,7\n", "A2"),
        ("0.5\t9\t\n\n-0.25\t9\t\n\n", 1),
        ("Time;Accel (g)\n12:00:00;0,5\n12:00:01;-0,25\n", "accel"),
        ("time,x,y\ns,g,g\n0,0.5,1\n1,-0.25,1\n", "x"),
        ("time,x\ns,g\n0,0.5\n1,-0.25\n", 1),
        ("time,x,unused\n0,0.5,\n1,-0.25,\n", 1),
        ("Category,bearing\ntime,x\n0,0.5\n1,-0.25\n", 1),
        ("Enabled,True\n9.5,0.5\n9.5,-0.25\n", 2),
        ("0,5\n-0,25\n", None),
        ("9,5 0,5\n9,5 -0,25\n", 2),
        ("0,1\n0.5,9.5\n-0.25,9.5\n", "0"),
    ],
)
def test_recordings_as_loggers_write_them(read, text, channel):
    assert read(text, window=2, channel=channel).rows.tolist() == [[0.5, -0.25]]


def test_a_short_row_does_not_hide_behind_a_trailing_separator(read):
    with pytest.raises(QRBMError, match="line 2"):
        read("1\t2\t3\t\n4\t6\t\n7\t8\t9\t\n", window=2, channel=2)


def test_a_lone_sensor_beside_a_clock_needs_no_channel(read):
    assert read("Time,x\n0,5.5\n1,6.5\n2,7.5\n", window=3).rows.tolist() == [[5.5, 6.5, 7.5]]


def test_numbered_columns_are_a_header_but_a_row_of_bits_is_not(read):
    assert read("0,1,2\n0.5,0.5,0.5\n").rows.shape == (1, 3)
    assert read("0,1,2\n1,1,0\n0,0,1\n").rows.tolist() == [[1, 1, 0], [0, 0, 1]]
    assert read("0,1,2\ng,g,g\n1,1,0\n0,0,1\n").rows.tolist() == [[1, 1, 0], [0, 0, 1]]
    assert read("no,0,1\nyes,1,1\nno,0,0\n").rows.shape == (3, 2)
    assert read("a,b\n0,1\n1,1\n0,0\n").rows.shape == (3, 2)
    assert read("a,b,c,d\n0,1,2,3\n4,5,6,7\n").rows.shape == (2, 4)
    assert read("10,20,label\n1,2,1.0\n3,4,0\n").labels.tolist() == ["1", "0"]


@pytest.mark.parametrize("header", ["x,label", "peak value, Label"])
def test_a_header_shows_that_a_comma_is_no_decimal_mark(read, header):
    dataset = read(header + "\n1,01\n2,02\n" * 30)
    assert (dataset.rows[:2].tolist(), dataset.labels[:2].tolist()) == ([[1], [2]], ["01", "02"])


@pytest.mark.parametrize("text", ["x,label\n1.5,\n", "label,x\n,1.5\n", 'x,label\n1.5,""\n'])
def test_an_empty_label_column_means_no_labels(read, text):
    dataset = read(text)
    assert (dataset.rows.tolist(), dataset.labels, dataset.recipe.columns) == (
        [[1.5]],
        None,
        ("x",),
    )


def test_bookkeeping_is_left_out_and_features_that_resemble_it_are_not(read):
    left_out = ("Unnamed: 0.1", "timestamp", "Time [ms]", "sample_id", "Row No.")
    kept = ("rise_time", "T (°C)", "t_min", "crest index", "centroid")
    dataset = read(",".join(left_out + kept) + "\n" + "1.5," * 10)
    assert (dataset.recipe.ignore, dataset.recipe.columns) == (left_out, kept)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("x\n1,05\n2,17\n", [[1.05], [2.17]]),
        ("x\n1,5\n2,7\n", [[1.5], [2.7]]),
        ("x,y\n1,05\n2,17\n", [[1, 5], [2, 17]]),
        ("x, y\n1,5\n2,7\n", [[1, 5], [2, 7]]),
        ("x label\n1,5 ok\n2,7 worn\n", [[1.5], [2.7]]),
        ("label x\nok 1,5\nworn 2,7\n", [[1.5], [2.7]]),
        ("Run 3, 2024\nx\n1,05\n2,7\n", [[1.05], [2.7]]),
        ("Bits\n1,0\n0,0\n", [[1, 0], [0, 0]]),
        ("1,0\n0,0\n", [[1, 0], [0, 0]]),
        ("1,-5\n2,7\n", [[1, -5], [2, 7]]),
    ],
)
def test_what_settles_whether_a_comma_marks_decimals(read, text, rows):
    assert read(text).rows.tolist() == rows


@pytest.mark.parametrize("gap", ["", "?", "NA", " n/a ", "NaN", '""'])
def test_a_gap_is_filled_and_a_row_without_a_label_is_left_out(read, gap):
    with pytest.warns(UserWarning, match="filled 1 gap .*: 1 in column 'rms'"):
        dataset = read(CLEAN.replace("1.5", gap))
    assert dataset.recipe.extract(dataset.rows).tolist() == [[3.625, -2], *ROWS[1:]]
    with pytest.warns(UserWarning, match="1 row with no label or mostly gaps: line 3"):
        dataset = read(CLEAN.replace("worn", gap))
    assert (dataset.rows.tolist(), dataset.lines_left_out) == (ROWS[::2], (3,))


@pytest.mark.parametrize("above", [0, 5000])
def test_tabs_may_align_cells_or_mark_gaps(read, above):
    rows = read("0.5\t1.5\t2\n" * (above + 1) + "0.7\t\t0.6\t\t\t1\n").rows
    assert rows[-1].tolist() == [0.7, 0.6, 1]
    assert read("0.5\t1.5\t2\n" * (above + 2) + "0.7\t\t1\n").filled == {2: 1}


def test_the_header_shows_that_a_semicolon_is_part_of_a_cell(read):
    assert read("a,b,label\n0.5,1.5,x; 2\n").labels.tolist() == ["x; 2"]


def test_columns_may_be_numbered_from_1(read):
    dataset = read("1,2,3\n0.4,0.5,ok\n0.7,0.8,worn\n", label=3)
    assert (dataset.recipe.columns, dataset.labels.tolist()) == (("1", "2"), ["ok", "worn"])


def test_a_point_marks_decimals_if_any_number_shows_it(read):
    assert read("a;b\n0.5;987\n4;1.234\n").rows[1, 1] == read("a,b\n3,987\n4,1.234\n").rows[1, 1]


def test_small_values_keep_their_digits_in_a_large_table(read):
    small = [1.23456789e-13, 4.5e-19]
    rows = read("a,b\n" + "0.5,0.25\n" * 70_000 + "{:.25f},{:.25f}\n".format(*small)).rows
    assert rows[-1].tolist() == small


def test_a_gap_in_the_first_row_is_no_header(read):
    assert read("1,,3\n4,5,6\n7,8,9\n").filled == {2: 1}
    assert read(",,x\n4,5,x\n7,8,y\n").lines_left_out == (1,)


@pytest.mark.parametrize("gap", ["NA", "n/a"])
def test_a_first_row_of_gaps_is_no_row_of_units(read, gap):
    assert read(f"a,b\n{gap},{gap}\n4.5,5\n7.5,8\n").lines_left_out == (2,)


def test_a_gap_in_a_recording_is_refused(read):
    with pytest.raises(QRBMError, match="line 3, column 'y': the value is missing"):
        read("x,y\n1.5,2.5\n1.5,\n1.5,2.5\n", window=2, channel="y")
    with pytest.raises(QRBMError, match="line 3, column 'y': the value is missing"):
        read('y\n1.5\n""\n2.5\n', window=2)  # So pandas writes a gap in a single column.


def test_a_long_table_keeps_its_values_and_its_line_numbers(read):
    rows = np.random.default_rng(0).normal(size=(2500, 120)).round(6)
    lines = [";".join(map(str, row)).replace(".", ",") + ';"a\nb"' for row in rows.tolist()]
    lines[2400] = "-;" * 100 + lines[2400].split(";", 100)[-1]
    dataset = read("\n".join(lines))
    assert np.array_equal(dataset.rows, np.delete(rows, 2400, axis=0))
    assert dataset.lines_left_out == (4801,)


def test_a_separator_in_a_quoted_cell_does_not_make_other_rows_look_short(read):
    dataset = read('x,label,remarks\n1.5,ok,"a, b"\n2.5,worn,\n3.5,ok,"c, d"\n')
    assert dataset.rows.tolist() == [[1.5], [2.5], [3.5]]


@pytest.mark.parametrize(("index", "first"), [("", 0), ("", 1), ("id", 0)])
def test_an_index_shows_that_a_row_of_numbers_is_a_header(read, index, first):
    lines = [f"{first + n},{n}.5,{n}.25\n" for n in range(3)]
    dataset = read(index + ",400,410\n" + "".join(lines))
    assert (dataset.recipe.columns, dataset.rows[0].tolist()) == (("400", "410"), [0.5, 0.25])


def test_a_title_with_a_flag_is_no_row_of_data(read):
    assert read("Filter,True\nlabel,x\nok,1.5\nworn,2.5\n").rows.tolist() == [[1.5], [2.5]]


def test_a_narrow_title_of_numbers_is_no_header(read):
    assert read("0,1\na,b,c,d,e\n5,6,7,8,9\n4,3,2,1,7\n").recipe.columns == tuple("abcde")


def test_a_commented_header_may_name_columns_by_numbers(read):
    dataset = read("# 2000 Hz\n# 400 410 label\n0.5 0.25 1\n1.5 1.25 0\n")
    assert (dataset.recipe.columns, dataset.labels.tolist()) == (("400", "410"), ["1", "0"])


@settings(max_examples=20)
@given(
    separator=st.sampled_from(", "),
    line=st.integers(2045, 2053),
    cells=st.sampled_from([199, 201, 203]),
    above=st.sampled_from(["", "\n"]),
)
def test_a_ragged_row_is_found_where_two_blocks_meet(
    tmp_path_factory, separator, line, cells, above
):
    lines = [separator.join("7" * 200)] * 2060
    lines[line - 1] = above + separator.join("7" * cells)
    (path := tmp_path_factory.getbasetemp() / "ragged.csv").write_text("\n".join(lines))
    with pytest.raises(QRBMError, match=f"line {line + len(above)}: the row has {cells} cells"):
        read_data(path)
