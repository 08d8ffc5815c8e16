"""What users type for a case without a file, and the commands that are written for them."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from kconsole._load.given import from_arguments, from_flags, parse_shape, parse_sweep, to_flags
from kconsole._model.given import GivenCase
from kconsole._run.commands import shell_line


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("4096,N", (4096, "N")),
        (" [4096, N] ", (4096, "N")),
        ("(4096,)", (4096,)),
        ("4096x768", (4096, 768)),
        ("Mx4xN", ("M", 4, "N")),
        ("2^10,1_000", (1024, 1000)),
        ("max(N,4),(N+1)*2", ("max(N,4)", "(N+1)*2")),
        ("", ()),
        ("[]", ()),
    ],
)
def test_shapes(text, shape):
    assert parse_shape(text) == shape


@pytest.mark.parametrize(
    ("text", "values"),
    [("256, 1024,256", (256, 1024)), ("2^2..2^4", (4, 8, 16)), ("0,3..13", (0, 3, 6, 12)), ("-1,7", (-1, 7))],
)
def test_sweeps(text, values):
    assert parse_sweep(text) == values


@pytest.mark.parametrize(
    ("flag", "word", "message"),
    [
        ("shape", "4096,768", "write PORT=EXTENTS"),
        ("shape", "x=4,,4", "an extent is missing"),
        ("sweep", "N=", "neither a whole number"),
        ("sweep", "N=8..2", "must start above 0 and go up"),
        ("sweep", "N=0..8", "must start above 0 and go up"),
        ("sweep", "N=1..9^99", "past the limit"),
        ("attr", "axis", "write NAME=VALUE"),
    ],
)
def test_bad_words_name_their_flag(flag, word, message):
    with pytest.raises(InputError, match=f"^--{flag} .*{message}"):
        from_flags({flag: [word]})


@given(st.sampled_from(["shape", "sweep"]), st.text("0123456789^*.,x_[]()N -", max_size=24))
def test_any_words_are_read_or_refused(flag, text):
    try:
        case = from_flags({flag: [f"x={text}"]})
    except InputError as error:
        assert str(error).startswith(f"--{flag}")
    else:
        assert list(case.shapes | case.sweeps) == ["x"]


names = st.sampled_from(["x", "y", "N"])


@given(
    st.builds(
        GivenCase,
        shapes=st.dictionaries(names, st.lists(st.integers(0, 2**31) | names).map(tuple), min_size=1),
        dtype=st.sampled_from([None, "float16"]),
        dtypes=st.dictionaries(names, st.just("int32")),
        attrs=st.dictionaries(names, st.sampled_from(["1e-5", "0,1", "a=b"])),
        inputs=st.dictionaries(names, st.just(Path("a b/x.npy"))),
        sweeps=st.dictionaries(names, st.lists(st.integers(0, 2**31), min_size=1, unique=True).map(tuple)),
    )
)
def test_flags_are_read_back(case):
    words, flags = to_flags(case), {}
    for flag, word in zip(words[::2], words[1::2], strict=True):
        flags.setdefault(flag[2:], []).append(word)
    assert vars(from_flags(flags)) == vars(case)


def test_a_script_gives_python_values():
    case = from_arguments(
        {"x": (np.int64(4), "N")}, np.float16, {"perm": np.array([1, 0])}, {"w": [1.0]}, {"N": range(2, 4)}
    )
    assert (case.shapes, case.dtype, case.sweeps) == ({"x": (4, "N")}, "float16", {"N": (2, 3)})
    assert (case.attrs, case.inputs["w"].tolist()) == ({"perm": [1, 0]}, [1.0])
    assert from_arguments(None, None, {}, None, None) is None
    with pytest.raises(InputError, match="shape must be a mapping"):
        from_arguments((4, 4), None, None, None, None)
    with pytest.raises(InputError, match="past the limit of 2 GiB"):
        from_arguments(None, None, None, {"x": np.broadcast_to(0.0, (2**20, 2**20))}, None)


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\cases\test.json", r"C:\cases\test.json"),
        (r"C:\My cases\it's.json", '"C:\\My cases\\it\'s.json"'),
        ("x=4,N", '"x=4,N"'),
        ("a&b\\", '"a&b\\\\"'),
        ("$(it's)", "'$(it''s)'"),
        ("", '""'),
    ],
)
def test_windows_gets_its_own_quotes(word, quoted):
    assert shell_line(["-k", word], "win32") == f"-k {quoted}"
