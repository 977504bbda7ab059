import pytest

from exist_ensemble.errors import ExistError
from exist_ensemble.experiments.space import Choice, Range, parse_space


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        (Choice((1e-5, 3e-5)), ["1e-5,3e-5", "[1e-5, 3e-5]", "1E-5, 0.00003,", "1e-5,3e-5,1.0e-5"]),
        (Choice((1e-5,)), ["1e-5"]),
        (Choice((True, False, None)), ["true,False,null"]),
        (Choice(("mean", "weighted")), ["mean,weighted", "['mean', weighted]"]),
        (Choice(("org/bert-2-3", "/models (old)/b")), ["org/bert-2-3,/models (old)/b"]),
        (Choice(("@user", "a|b")), ["'@user', 'a|b'"]),
        (Choice(("@user", "@usuario")), ["@user, @usuario"]),
        (Choice(([1], [1, 2])), ["[1],[1,2]", "[[1], [1, 2]]"]),
        (Range(1e-5, 1e-3, log=True), ["1e-5..1e-3", "1e-5 .. .001:log", "1E-5:1e-3:LOG"]),
        (Range(1e-4, 1e-3, log=True), ["1e-4..1e-3"]),
        (Range(1e-5, 1e-3), ["1e-5..1e-3:linear"]),
        (Range(2, 5), ["2..5", "2:5"]),
        (Range(8, 64, log=True), ["8..64:log"]),
        (Range(8, 32, step=8), ["8..32:8", "8:35:8"]),
        (Range(0.0, 0.3), ["0..0.3"]),
        (Range(0.0, 0.3, step=0.1), ["0:0.3:0.1"]),
    ],
)
def test_lists_and_ranges(values, texts):
    for text in texts:
        assert repr(parse_space([f"a.b = {text}"])) == repr({"a.b": values}), text


@pytest.mark.parametrize(
    "text", ["", "[]", "log(1e-5,1e-3)", "log:1e-5:1e-3", "2-5", "1 2", "a|b", "1:2:3:4", "1..3,5"]
)
def test_any_other_form_is_shown_the_right_ones(text):
    with pytest.raises(ExistError, match=r"with a list, as in KEY=16,32, or with a range"):
        parse_space([f"a={text}"])


@pytest.mark.parametrize(
    ("searches", "message"),
    [
        (["a"], "expects a dotted key"),
        (["a=5..2"], "goes upwards"),
        (["a=1..1e999"], "goes upwards"),
        (["a=1..5:0"], "steps that fit"),
        (["a=1e-5:1e-3:10"], "steps that fit"),
        (["a=0..1:log"], "starts above 0"),
        (["a=[1,"], "not valid YAML"),
        (["a=1..3", "a=5"], "gives a twice"),
    ],
)
def test_refusals(searches, message):
    with pytest.raises(ExistError, match=message):
        parse_space(searches)
