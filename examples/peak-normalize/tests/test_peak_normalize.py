from pathlib import Path

from kconsole.testing import case_tests

test_case = case_tests(Path(__file__).parents[1])
