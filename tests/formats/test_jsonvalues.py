import copy
import json
import pickle
from datetime import date
from decimal import Decimal

import jsonschema
import pytest

from runglass.formats.jsonvalues import dumps, loads
from runglass.formats.schema import json_schema
from runglass.model.errors import InputError


@pytest.mark.parametrize(
    "text",
    ["19.90", "1e400", "1E-7", "-0", "-0.0", "9" * 30, "9" * 5000, "NaN", '"\\ud83d é"'],
    ids=lambda text: text[:10],
)
def test_values_pass_through_unchanged(text):
    document = f'{{"z":[{text}],"a":2.50}}'.encode()
    assert dumps(loads(document)) == document


def test_a_number_is_a_float_with_its_text():
    number = loads(b"\xef\xbb\xbf19.90")
    assert (number * 2, f"{number}", f"{number:.1f}") == (39.8, "19.90", "19.9")
    assert str(copy.deepcopy(number)) == repr(pickle.loads(pickle.dumps(number))) == "19.90"


def test_other_python_values():
    value = [(n for n in (1, 2)), date(2027, 1, 4), Decimal("1.10"), (1,), {2}, {None: range(1)}]
    assert dumps(value) == b'[[1,2],"2027-01-04",1.10,[1],[2],{"null":[0]}]'
    with pytest.raises(InputError, match="type object"):
        dumps([object()])


@pytest.mark.parametrize(
    ("data", "cause"),
    [('{\n"é": ]', "line 2, column 6"), (b'["\xff"]', "column 3.*UTF-8"), (b"[" * 99_999, "deep")],
    ids=["syntax", "bytes", "depth"],
)
def test_errors_give_the_place(data, cause):
    with pytest.raises(InputError, match=cause):
        loads(data)


def test_a_schema_fits_every_line():
    lines = [b'{"id":1,"total":2.50,"tags":[{"a":null},{"a":""}]}', b'{"id":2,"total":3}']
    schema = json.loads(json_schema(b"\r\n".join(lines)))
    validator = jsonschema.validators.validator_for(schema, default=None)(schema)
    assert all(validator.is_valid(json.loads(line)) for line in lines)
    assert schema["required"] == ["id", "total"]
    assert schema["properties"]["total"] == {"type": "number"}
    assert not validator.is_valid({"id": 1, "total": 1, "tags": [{"a": 1}]})


@pytest.mark.parametrize(("data", "line"), [(b"", 1), (b"{\n\n]", 3), (b"{}\n{}\n{]", 3)])
def test_no_schema_for_what_is_not_json(data, line):
    with pytest.raises(InputError, match=f"line {line},"):
        json_schema(data)
