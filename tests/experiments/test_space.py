import pytest

from exist_ensemble.errors import ExistError
from exist_ensemble.experiments.space import Choice, Range, parse_space

SPELLINGS = [
    (
        Choice((1e-5, 3e-5)),
        [
            *("1e-5,3e-5", "[1e-5, 3e-5]", "1E-5, 0.00003,", "{1e-5,3e-5}", "choice(1e-5,3e-5)"),
            *("1e-5|3e-5", "1e-5;3e-5", "1e-5 3e-5", "(1e-5, 3e-5)", "1e-5,3e-5,1.0e-5"),
        ],
    ),
    (
        Range(1e-5, 1e-3, log=True),
        [
            *("1e-5..1e-3", "1e-5:1e-3", "1e-5-1e-3", "1e-5..1e-3:log", "1e-5:1e-3:LOG"),
            *("log:1e-5:1e-3", "log(1e-5, 1e-3)", "loguniform(1e-5,1e-3)", "log:1e-5..1e-3"),
            *("1e-5..1e-3,log", "0.00001 to .001", "1e-5..1e-3 (log)", "log[1e-5,1e-3]"),
        ],
    ),
    (Range(1e-5, 1e-3), ["1e-5..1e-3:linear", "uniform(1e-5,1e-3)"]),
    (Range(1e-4, 1e-3, log=True), ["1e-4..1e-3"]),
    (Range(2, 5), ["2..5", "2:5", "2-5", "int(2,5)", "range(2,6)"]),
    (Range(8, 64, log=True), ["8..64:log"]),
    (Range(8, 32, step=8), ["8..32:8", "8:35:8", "range(8,40,8)"]),
    (Range(0.0, 0.3), ["0..0.3"]),
    (Range(0.0, 0.3, step=0.1), ["0:0.3:0.1"]),
    (Choice((1e-5,)), ["1e-5"]),
    (Choice((2, 4, 8)), ["2,4,8"]),
    (Choice((True, False, None)), ["true,False,null"]),
    (Choice(("mean", "weighted")), ["mean,weighted", "mean|weighted", "['mean', weighted]"]),
    (Choice(("org/bert-2", "/my models/b")), ["org/bert-2,/my models/b"]),
    (Choice(("@user", "@usuario")), ["@user, @usuario"]),
    (Choice(([1], [1, 2])), ["[1],[1,2]", "[[1], [1, 2]]"]),
]


@pytest.mark.parametrize(("values", "texts"), SPELLINGS)
def test_the_ways_to_type_values(values, texts):
    for text in texts:
        assert repr(parse_space([f"a.b = {text}"])) == repr({"a.b": values}), text


def test_a_trainers_key_needs_no_section_and_lists_join():
    space = parse_space(["learning_rate=1", "training.learning_rate=2,1"])
    assert space == {"training.learning_rate": Choice((1, 2))}


@pytest.mark.parametrize(
    ("searches", "message"),
    [
        (["a"], "expects a list"),
        (["a="], "expects a list"),
        (["a=[]"], "expects a list"),
        (["a=5..2"], "goes upwards"),
        (["a=1..1e999"], "goes upwards"),
        (["a=1..5:0"], "steps above 0"),
        (["a=0..1:log"], "starts above 0"),
        (["a=[1,"], "not valid YAML"),
        (["a=1..3", "a=5"], "gives a twice"),
    ],
)
def test_refusals(searches, message):
    with pytest.raises(ExistError, match=message):
        parse_space(searches)
