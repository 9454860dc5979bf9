"""A few of generator.py's programs. Run that file itself for more."""

import pytest
from generator import Program, build_program, check_seed


@pytest.mark.parametrize("seed", range(24))
def test_generated_program_keeps_its_result(studio, build, seed):
    check_seed(studio, build, seed)


def test_a_seed_names_one_program():
    assert Program(1).source(prints=True) == Program(1).source(prints=True)
    assert Program(1).source() != Program(2).source()


def test_the_result_depends_on_the_interleaving(studio, build):
    source = Program(0).source().replace("read_clock();", "")
    program = build_program(studio, build, "plain", source)
    results = (sorted(studio.run(program).stdout.splitlines()) for _ in range(200))
    first = next(results)
    assert any(result != first for result in results)
