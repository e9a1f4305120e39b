import pytest

from tools.try_in_braces import leaking_lines


@pytest.mark.parametrize(
    ("statement", "leaks"),
    [
        ("return Delivery{marker, {TRY(file)}};", True),
        ("all.push_back({name, Size(TRY(Read()))});", True),
        ("return Delivery{TRY(file), marker};", False),
        ("Send(marker, TRY(file));", False),
        ("Job{name, [&](int a, int b) -> Status { TRY(Run(a, b)); }};", False),
        ('Log("{a, "); TRY(Run());  // {b, TRY(c)}', False),
    ],
)
def test_only_a_try_behind_another_member_is_found(statement, leaks):
    assert list(leaking_lines(f"Status F(int a, int b) {{\n{statement}\n}}")) == [2] * leaks
