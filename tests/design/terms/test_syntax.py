"""The text of terms."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import modelsel as ms
from modelsel._design.terms.syntax import parse, respelt
from modelsel._design.terms.written import Written, quoted


def test_each_kind_of_term_is_read_with_its_text():
    terms = parse(
        " 1 + x + a:b+s( x,k=20 ) + s(t, period=2.5e1, by=`the ``town```)\n + te(x, z) + re(x, by=g)"
    )
    assert [term.text for term in terms[:3]] == ["x", "a:b", "s( x,k=20 )"]
    assert terms == [
        Written(text="", columns=("x",)),
        Written(text="", columns=("a", "b")),
        Written(text="", function="s", columns=("x",), k=20),
        Written(text="", function="s", columns=("t",), period=25.0, by="the `town`"),
        Written(text="", function="te", columns=("x", "z")),
        Written(text="", function="re", groups=("g",), slopes=(("x",),)),
    ]


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("a * b * c", "a + b + a:b + c + a:c + b:c + a:b:c"),
        ("a * b + a * c", "a + b + a:b + c + a:c"),
        ("a / b", "a + a:b"),
        ("(a + b):c", "a:c + b:c"),
        ("(a + b + c)^2", "a + b + c + a:b + a:c + b:c"),
        ("I(x^2)", "x^2"),
        ("(x | g)", "(1 + x | g)"),
        ("(x || g)", "re(g) + re(x, by=g)"),
        ("(x | a/b)", "(x | a) + (x | a:b)"),
    ],
)
def test_shorthands_mean_what_they_do_in_r(short, long):
    assert parse(short) == parse(long)


def test_a_column_may_be_named_like_a_function_or_an_option():
    assert [term.names for term in parse("s + s(s, by=by) + te(k, re, k=4)")] == [
        ("s",),
        ("s", "by"),
        ("k", "re"),
    ]


@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("^", "Expected a column"),
        ("a + ^", "Expected a column"),
        ("a + ^+ b", "Expected a column"),
        ("a ^b", "Expected \\+"),
        ("s(a^", "closing bracket"),
        ("s(a, k=^)", "number above 0"),
        ("s(a, k=^2)", "whole number from 3"),
        ("s(a, k=^4.5)", "whole number from 3"),
        ("s(a, k=^1e999)", "whole number from 3"),
        ("s(a, period=^0)", "above 0"),
        ("s(a, ^bs=cc)", "no option 'bs'"),
        ("s(a, k=4, ^k=5)", "twice"),
        ("s(a, ^b)", "use te"),
        ("s(a, by=^a)", "another column"),
        ("^te(a)", "use s"),
        ("a:^a", "already"),
        ("s(a) + ^s(a, k=5)", "repeats the term s\\(a\\)"),
        ("a:b + ^b:a", "repeats"),
        ("y ^~ a", "right side"),
        ("a * ^s(b)", "Only columns can be combined"),
        ("(1 | ^)", "Expected a column"),
        ("(1 | shop^", "closing bracket"),
        ("^(0 | shop)", "need a term"),
        ("(x | ^x)", "another column"),
        ("(1 | ^log(g))", "another column"),
        ("^(s(x) | g)", "Only columns"),
        ("(1 | g) + ^re(g)", "repeats"),
        ("ar1(t ^| g)", "by=shop"),
        ("log(a ^+ 1)", "only a column"),
        ("^0 + a", "always an intercept"),
        ("a ^- 1", "always an intercept"),
        ("^`a", "not closed"),
        ("^poly(a, 2)", "no kind of term"),
        ("^__import__('os').system('true')", "no kind of term"),
        ("b" * 100 + " + ^)", "Expected a column"),
    ],
)
def test_a_mistake_is_marked(marked, cause):
    text, place = marked.replace("^", ""), marked.index("^")
    with pytest.raises(ms.InputError, match=cause) as raised:
        parse(text)
    first, shown, mark = str(raised.value).split("\n")
    assert f"character {place + 1}." in first
    assert shown[mark.index("^") :] == text[place:]


@given(st.text("ab sterk=():,+`1.e-|*/^0", max_size=14))
def test_any_text_is_terms_or_a_marked_mistake(text):
    try:
        terms = parse(text)
    except ms.InputError as error:
        terms = str(error)
    assert (
        terms.endswith("^") if isinstance(terms, str) else all(parse(term.text) == [term] for term in terms)
    )


@given(st.text(min_size=1))
def test_any_name_can_be_quoted(name):
    assert parse(f"s({quoted(name)})")[0].columns == (name,)


def test_only_columns_are_respelt():
    assert respelt("s(k, k=5, by=`a b`) + s", str.upper) == "s(K, k=5, by=`A B`) + S"


@pytest.mark.parametrize(("terms", "cause"), [(["a"], "must be text"), ("a" * 100_001, "limit is 100,000")])
def test_terms_are_text_of_a_limited_length(terms, cause):
    with pytest.raises(ms.InputError, match=cause):
        parse(terms)
