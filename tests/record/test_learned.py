from hypothesis import given
from hypothesis import strategies as st

from runglass.model.masks import Spelling
from runglass.record.learned import MAX_LONG, Learned
from runglass.record.masking import Masker


@given(
    st.lists(st.binary(min_size=8, max_size=40), min_size=8, max_size=20),
    st.binary(max_size=17),
    st.binary(max_size=9),
)
def test_a_learned_secret_is_found_at_any_offset(secrets, before, after):
    learned = Learned()
    for secret in secrets:
        learned.add(secret, "token", Spelling.PLAIN)
    for secret in secrets:
        found = learned.occurrences(before + secret + after)
        assert any(each.start < len(before + secret) and each.end > len(before) for each in found)
        if len(secret) >= 15:
            assert (len(before), len(before + secret)) in [each[:2] for each in found]


def test_a_token_is_remembered_through_a_thousand_changes_of_cookie():
    masker = Masker({})
    masker.text('{"access_token": "long-lived-token-123"}')
    for number in range(1000):
        masker.find_in_header("Set-Cookie", b"visit=%020d" % number)
    assert masker.text("GET /feed/long-lived-token-123") == "GET /feed/‹access_token›"


def test_only_the_oldest_are_forgotten():
    learned = Learned()
    secrets = [b"%020d" % number for number in range(MAX_LONG + 1)]
    for secret in secrets:
        learned.add(secret, "token", Spelling.PLAIN)
    assert not learned.occurrences(secrets[0])
    assert learned.occurrences(secrets[1])
