import pytest

from kconsole._features.session import Session
from kconsole._model.events import Finished
from kconsole._model.options import RunOptions, Selection, Target
from support.plugin_files import edit, new_project


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults") / "my-op"
    package = new_project(folder)
    with Session(Selection(ops=("MyOp",), pattern="f16_odd", plugins=(folder,)), Target()) as session:
        yield package, session


@pytest.mark.parametrize(
    ("name", "old", "new", "at", "words"),
    [
        ("__init__.py", "np.abs(x)", "np.reshape(x, 3)", None, "ValueError: cannot reshape"),
        ("__init__.py", '{"y": attrs.alpha * x * np.abs(x)}', "x", "def reference", "ndarray"),
        ("__init__.py", 'problem["x"].size % 4', 'problem["z"]', None, "KeyError: 'z'"),
        ("__init__.py", '[elementwise(problem, "scalar.wgsl.jinja", width=1)]', "None", "def scalar", "None"),
        ("scalar.wgsl.jinja", "abs(v)", "abs(w)", None, "w"),
        ("scalar.wgsl.jinja", "abs(v)", "{{ undefined }}", None, "undefined"),
    ],
)
def test_the_error_names_the_line_of_the_author(project, name, old, new, at, words):
    package, session = project
    file, kept = package / name, (package / name).read_text()
    line = edit(file, old, new)
    line = edit(file, at, at) if at else line
    try:
        session.reload()
        events = list(session.run(session.cases(), RunOptions(sampling=None)))
    finally:
        file.write_text(kept)
    (result,) = (event.result for event in events if isinstance(event, Finished))
    owner = "kconsole-my-op, " if name.endswith(".py") else ""
    _, place, message = result.reason.partition(f"{owner}{file}:{line}")
    assert result.status == "error" and place and words in message, result.reason
