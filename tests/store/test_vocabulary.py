from hypothesis import given
from hypothesis import strategies as st

from runglass.formats.display import strip_colour
from runglass.model.status import Level
from runglass.store import logs, vocabulary
from runglass.store.logs import LogQuery
from tests.support.factories import add_run

PIECES = st.sampled_from([*"abKkKİiΣσςßé界 _%7\0\n", "\x1b[31m", "abk"])
PADDING = "\n" * 10_000


@given(st.lists(PIECES, max_size=25).map("".join), st.data())
def test_a_chunk_that_holds_a_text_is_never_passed_over(text, data):
    shown = strip_colour(text)
    start = data.draw(st.integers(0, len(shown)))
    part = shown[start : start + data.draw(st.integers(1, 9))]
    wanted = data.draw(st.sampled_from([part, part.upper(), part.lower()]))
    if logs._offsets_holding(text.encode(), wanted):
        listed = vocabulary.of(text + PADDING)
        assert all(pattern[1:-1] in listed for pattern in vocabulary.condition(wanted)[1].values())


def test_text_whose_words_all_differ_gets_no_list():
    words = ("".join(chr(97 + int(digit)) for digit in str(n)) for n in range(1000, 5000))
    assert vocabulary.of(" ".join(words)) is None


async def test_a_rare_word_unpacks_only_its_own_chunk(store, monkeypatch):
    def fill(recording):
        for n in range(10_000):
            said = "met a \x1b[1mQuok\x1b[0mkä" if n == 7000 else "was accepted"
            recording.log(Level.INFO, f"invoice ORD-{n} {said}")

    run, unpacked = await add_run(store, fill=fill), []
    decompress = logs.decompress
    monkeypatch.setattr(logs, "decompress", lambda data: unpacked.append(1) or decompress(data))
    for text in ("quokkä", "UOKK", "7000 met a quo"):
        assert await store.scan(logs.matches, run.id, LogQuery(text)) == [7000]
    assert await store.scan(logs.find, run.id, LogQuery("OKKÄ"), 9999, backwards=True) == 7000
    assert len(unpacked) == 4
    assert await store.scan(logs.matches, run.id, LogQuery("d-7000")) == [7000]
