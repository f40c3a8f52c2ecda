"""Nexmark's stream of people, auctions and bids, as JSON. The same seed gives the same events."""

import json
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from string import ascii_lowercase

PEOPLE, AUCTIONS, BIDS = 1, 3, 46  # in each round of events, in this order
ROUND = PEOPLE + AUCTIONS + BIDS
EVENTS_A_SECOND = 10_000
START = datetime(2030, 1, 1, 9)

FIRST_ID, FIRST_CATEGORY, CATEGORIES = 1000, 10, 5
ACTIVE_PEOPLE, OPEN_AUCTIONS = 1000, 100
LEAD = 10  # an event may name a person or an auction that comes a little later
HOT_EVERY = 100  # the hot person and the hot auction change after so many new ones
HOT_SELLERS, HOT_BIDDERS, HOT_AUCTIONS, HOT_CHANNELS = 3 / 4, 3 / 4, 1 / 2, 1 / 2  # their shares
PERSON_BYTES, AUCTION_BYTES, BID_BYTES = 200, 500, 100  # on average, before they are JSON
COLD_CHANNELS = 10_000

STATES = ("AZ", "CA", "ID", "OR", "WA", "WY")
CITIES = ("Tucson", "Fresno", "San Diego", "Nampa", "Eugene", "Salem", "Tacoma", "Spokane", "Yakima", "Laramie")
FIRST_NAMES = ("Ada", "Boris", "Chen", "Dana", "Emil", "Farah", "Goran", "Hana", "Ivan", "Julia", "Kenji")
LAST_NAMES = ("Novak", "Okafor", "Petrov", "Quinn", "Rossi", "Santos", "Tanaka", "Ullman", "Varga")


class Events:
    def __init__(self, seed: int) -> None:
        self._dice = random.Random(seed)
        self._letters = "".join(self._dice.choices(ascii_lowercase, k=1 << 20))
        self._hot_channels = [(name, self._url()) for name in ("Google", "Facebook", "Baidu", "Apple")]
        self._cold_channels = [self._cold_channel(number) for number in range(COLD_CHANNELS)]

    def lines(self, count: int) -> Iterator[str]:
        encode = json.JSONEncoder(separators=(",", ":")).encode
        for number in range(count):
            yield encode(self._event(number)) + "\n"

    def _event(self, number: int) -> dict:
        last_person, place = divmod(number, ROUND)
        millisecond = number * 1000 // EVENTS_A_SECOND
        event = {"event_type": 0, "person": None, "auction": None, "bid": None}
        if place < PEOPLE:
            return event | {"person": self._person(last_person, millisecond)}
        last_auction = last_person * AUCTIONS + min(place - PEOPLE, AUCTIONS - 1)
        if place < PEOPLE + AUCTIONS:
            return event | {"event_type": 1, "auction": self._auction(last_auction, last_person, millisecond)}
        return event | {"event_type": 2, "bid": self._bid(last_auction, last_person, millisecond)}

    def _person(self, number: int, millisecond: int) -> dict:
        dice = self._dice
        texts = {
            "name": f"{dice.choice(FIRST_NAMES)} {dice.choice(LAST_NAMES)}",
            "emailAddress": f"{self._words(7)}@{self._words(5)}.com",
            "creditCard": " ".join(f"{dice.randrange(10_000):04}" for _ in range(4)),
            "city": dice.choice(CITIES),
            "state": dice.choice(STATES),
        }
        extra = self._padding(PERSON_BYTES - 8 - sum(map(len, texts.values())))
        return {"id": FIRST_ID + number, **texts, "dateTime": _time(millisecond), "extra": extra}

    def _auction(self, number: int, last_person: int, millisecond: int) -> dict:
        dice = self._dice
        seller = _hot(last_person) if dice.random() < HOT_SELLERS else self._active_person(last_person)
        mean_length = OPEN_AUCTIONS * ROUND // AUCTIONS * 1000 // EVENTS_A_SECOND
        name, description, initial_bid = self._words(20), self._words(100), self._price()
        return {
            "id": FIRST_ID + number,
            "itemName": name,
            "description": description,
            "initialBid": initial_bid,
            "reserve": initial_bid + self._price(),
            "dateTime": _time(millisecond),
            "expires": _time(millisecond + 1 + dice.randrange(2 * mean_length)),
            "seller": FIRST_ID + seller,
            "category": FIRST_CATEGORY + dice.randrange(CATEGORIES),
            "extra": self._padding(AUCTION_BYTES - 48 - len(name) - len(description)),
        }

    def _bid(self, last_auction: int, last_person: int, millisecond: int) -> dict:
        dice = self._dice
        if dice.random() < HOT_AUCTIONS:
            auction = _hot(last_auction)
        else:
            auction = dice.randint(max(last_auction - OPEN_AUCTIONS, 0), last_auction + LEAD)
        bidder = _hot(last_person) + 1 if dice.random() < HOT_BIDDERS else self._active_person(last_person)
        channel, url = dice.choice(self._hot_channels if dice.random() < HOT_CHANNELS else self._cold_channels)
        return {
            "auction": FIRST_ID + auction,
            "bidder": FIRST_ID + bidder,
            "price": self._price(),
            "channel": channel,
            "url": url,
            "dateTime": _time(millisecond),
            "extra": self._padding(BID_BYTES - 32),
        }

    def _active_person(self, last_person: int) -> int:
        return self._dice.randint(max(last_person + 1 - ACTIVE_PEOPLE, 0), last_person + LEAD)

    def _price(self) -> int:
        """In cents. Each of six orders of magnitude is as likely as another."""
        return round(100 * 10 ** (6 * self._dice.random()))

    def _cold_channel(self, number: int) -> tuple[str, str]:
        has_id = self._dice.random() < 0.9
        return f"channel-{number}", self._url() + (f"&channel_id={self._dice.getrandbits(31)}" if has_id else "")

    def _url(self) -> str:
        folders = "/".join(self._words(5).replace(" ", "_") for _ in range(3))
        return f"https://auction.example/{folders}/item.htm?query=1"

    def _words(self, most: int) -> str:
        return "".join(self._dice.choices(2 * ascii_lowercase + 4 * " ", k=self._dice.randrange(3, most))).strip()

    def _padding(self, mean: int) -> str:
        length = int(mean * self._dice.uniform(0.8, 1.2))
        start = self._dice.randrange(len(self._letters) - length)
        return self._letters[start : start + length]


def _hot(last: int) -> int:
    return last - last % HOT_EVERY


def _time(millisecond: int) -> str:
    return (START + timedelta(milliseconds=millisecond)).isoformat(" ", "milliseconds")
