from engine.core.feed import Feed


def feed_of(count):
    feed = Feed("event 0")
    for number in range(1, count + 1):
        feed.publish(f"event {number}")
    return feed


async def test_a_new_reader_starts_at_the_newest_event():
    assert await anext(feed_of(5).follow()) == (5, "event 5")


async def test_a_reader_that_reconnects_gets_just_what_it_missed():
    events = feed_of(5).follow(after=3)
    assert [await anext(events), await anext(events)] == [(4, "event 4"), (5, "event 5")]


async def test_a_reader_far_behind_or_from_an_earlier_run_gets_the_newest():
    assert await anext(feed_of(500).follow(after=3)) == (500, "event 500")
    assert await anext(feed_of(5).follow(after=900)) == (5, "event 5")


async def test_closing_ends_the_readers():
    feed = feed_of(1)
    events = feed.follow()
    await anext(events)
    feed.close()
    assert [event async for event in events] == []
