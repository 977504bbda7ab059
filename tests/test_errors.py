import pickle

import pytest

from exist_ensemble.errors import ExistError, Option, public


@public
def refuse(option, columns=None, header=True, label_map=None, overwrite=False):
    raise ExistError("It is wrong.", "Correct it.", option)


@pytest.mark.parametrize(
    ("name", "value", "argument"),
    [
        ("column", "text=NAME", "columns={'text': 'NAME'}"),
        ("no-header", "", "header=False"),
        ("overwrite", "", "overwrite=True"),
        ("label", "task1.VALUE=LABEL", "label_map={'task1': {'VALUE': 'LABEL'}}"),
        ("keep-going", "", None),
    ],
)
def test_each_way_in_words_an_option_in_its_own_terms(name, value, argument):
    with pytest.raises(ExistError) as refusal:
        refuse(Option("go on", name, value))
    error = pickle.loads(pickle.dumps(refusal.value))
    assert error.worded() == "It is wrong. Correct it."
    assert str(error) == error.worded() + f" To go on, pass {argument}." * bool(argument)
    assert error.worded(Option.as_flag).endswith(f"To go on, add {f'--{name} {value}'.strip()}.")
