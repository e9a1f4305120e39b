"""The twins of handlers.cc, and of the C++ handlers that the end-to-end tests use."""

import time
from dataclasses import asdict, dataclass, fields, make_dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Annotated

from tailrace import Clock, Handler

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLI = timedelta(milliseconds=1)
# Not spelt where it is raised, since the model looks for the end of a failure by it.
REASON = "told to"
type Int32 = Annotated[int, "int32"]


def millis(when):
    return "none" if when.year == 1 else (when - EPOCH) // MILLI


class Base(Handler):
    def __init__(self, setup):
        self.ttl = setup.param("ttl", timedelta, None)
        self.count = setup.value("count", int, self.ttl)
        self.out = setup.output(str)
        self.set_up(setup)

    def set_up(self, setup):
        pass

    def add(self, more):
        count = self.count.get(0) + more
        self.count.set(count)
        return count

    def say(self, *parts):
        self.out.emit(",".join(map(str, parts)))


class Count(Base):
    def set_up(self, setup):
        self.seed_timer = setup.param("seed_timer", timedelta, None)
        self.seed_timer_at = setup.param("seed_timer_at", timedelta, None)
        self.seed_emits = setup.param("seed_emits", bool, False)

    @staticmethod
    def checked(row):
        if (row["n"] or 0) < 0:
            raise RuntimeError("n is negative")
        return row["n"] or 0

    def on_row(self, row, ctx):
        self.on_rows([row], ctx)

    def on_rows(self, rows, ctx):
        self.say(self.add(len(rows)))
        for row in rows:
            self.checked(row)

    def on_initial_state(self, row, ctx):
        self.add(self.checked(row))
        if self.seed_timer is not None:
            ctx.set_timer(ctx.now() + self.seed_timer)
        if self.seed_timer_at is not None:
            ctx.set_timer(EPOCH + self.seed_timer_at)
        if self.seed_emits:
            self.say(0)

    def on_timer(self, timer, ctx):
        self.say(millis(timer.time))


class Even(Base):
    def set_up(self, setup):
        self.counts = setup.map("counts", str, int)

    def on_row(self, row, ctx):
        self.counts.set("rows", count := self.counts.get("rows", 0) + 1)
        if count % 2 == 0:
            self.say(count)


class Kinds(Base):
    def set_up(self, setup):
        self.each = setup.param("each", int, 1)
        self.list = setup.list("list", int, self.ttl)
        self.map = setup.map("map", int, int, self.ttl)

    def on_row(self, row, ctx):
        for _ in range(self.each):
            self.list.append(count := self.add(1))
            self.map.set(count, count)
        stored = self.list.get()
        agree = len(stored) == count and self.map.keys() == self.map.values() == stored
        self.say(count if agree else -1)


class Where(Base):
    def on_row(self, row, ctx):
        info = ctx.info()
        worker = f"worker{info.worker}of{info.workers}"
        self.say(f"{info.pipeline}.{info.operator}", f"run{info.run}", f"batch{info.batch}", worker)


class Dedupe(Handler):
    def __init__(self, setup):
        self.seen = setup.value("seen", bool)
        self.out = setup.output_like(setup.input())

    def on_row(self, row, ctx):
        if not self.seen.exists():
            self.out.emit(row)
        self.seen.set(True)


class Once(Base):
    def set_up(self, setup):
        self.after = setup.param("after", timedelta)
        self.shows_clock = setup.param("shows_clock", bool, False)

    def on_row(self, row, ctx):
        if self.add(1) == 1:
            ctx.set_timer(ctx.now() + self.after)
        self.say("row", *[millis(ctx.now())] * self.shows_clock)

    def on_timer(self, timer, ctx):
        self.say("timer", *[millis(ctx.now())] * self.shows_clock)


class Reset(Base):
    def set_up(self, setup):
        self.delays = [setup.param("after", timedelta), *setup.param_list("again", timedelta)]

    def on_row(self, row, ctx):
        if not self.count.exists() and row["n"] != 0:
            for delay in self.delays:
                ctx.set_timer(ctx.now() + delay)
        self.say(self.add(1))

    def on_timer(self, timer, ctx):
        self.count.clear()
        self.say(-1)


class Echo(Base):
    def on_row(self, row, ctx):
        ctx.set_timer(row.event_time)
        self.say("row", millis(ctx.watermark()))

    def on_timer(self, timer, ctx):
        self.say(f"T{millis(timer.time)}", millis(ctx.watermark()))


class Delays(Base):
    def set_up(self, setup):
        self.counts = setup.map("counts", str, int, self.ttl)

    def on_row(self, row, ctx):
        self.counts.set("rows", count := self.counts.get("rows", 0) + 1)
        ctx.set_timer(ctx.now() + (row["n"] or 0) * MILLI)
        self.say(count)

    def on_timer(self, timer, ctx):
        self.say(f"T{millis(timer.time)}")


class TimerCalls(Base):
    def set_up(self, setup):
        self.first = setup.param("first", str, "")
        self.forever = setup.param("forever", bool, False)

    def on_row(self, row, ctx):
        self.run(row["script"] or "", ctx)

    def on_timer(self, timer, ctx):
        if self.forever:
            ctx.set_timer(timer.time)
            return
        self.say(f"T{millis(timer.time)}")
        if self.add(1) == 1:
            self.run(self.first, ctx)

    def run(self, script, ctx):
        for word in script.split():
            if word == "?":
                self.say("timers", *(millis(timer.time) for timer in ctx.timers()))
            else:
                call = {"+": ctx.set_timer, "-": ctx.delete_timer}[word[0]]
                call(EPOCH + int(word[1:]) * MILLI)


@dataclass
class Stamped:
    time: datetime
    n: int


class Stamp(Handler):
    def __init__(self, setup):
        self.at = setup.param("at", timedelta, None)
        self.count = setup.value("count", int)
        self.out = setup.output(Stamped)

    def on_row(self, row, ctx):
        self.count.set(count := self.count.get(0) + 1)
        self.out.emit(Stamped(row.event_time if self.at is None else EPOCH + self.at, count))


class Window(Base):
    def set_up(self, setup):
        self.size = setup.param("size", timedelta)
        self.open = setup.map("open", datetime, int)

    def on_row(self, row, ctx):
        start = row.event_time - (row.event_time - EPOCH) % self.size
        self.open.set(start, self.open.get(start, 0) + 1)
        ctx.set_timer(start + self.size)

    def on_timer(self, timer, ctx):
        start = timer.time - self.size
        self.say(millis(start), self.open.get(start, 0))
        self.open.remove(start)


class Declare(Handler):
    def __init__(self, setup):
        self.out = setup.output(int | None)
        name = setup.param("name", str)
        if setup.param("list", bool, False):
            setup.list(name, int)
        else:
            self.value = setup.value(name, int, setup.param("ttl", timedelta, None))

    def on_row(self, row, ctx):
        if row["n"] is not None:
            self.value.set(row["n"])
        self.out.emit(self.value.get())


def shape(*given):
    """From each field's name, type and value. As in C++, a null reads as the type's zero."""
    record = make_dataclass("Record", [(name, kind) for name, kind, _ in given], frozen=True)
    shapes = make_dataclass(
        "Shapes", [("v", record | None), ("list", list[record]), ("map", list[record])]
    )
    usual = record(*(value for _, _, value in given))

    class Shape(Handler):
        def __init__(self, setup):
            self.value = setup.value("v", record)
            self.has_all = setup.param("all", bool, False)
            if self.has_all:
                self.list = setup.list("list", record)
                self.map = setup.map("map", int, list[record])
            self.out = setup.output(shapes if self.has_all else record)

        def on_row(self, row, ctx):
            if row["n"] is not None:
                self.value.set(usual)
            if not self.has_all:
                self.out.emit(self.value.get(usual))
                return
            if row["n"] is not None:
                self.list.append(usual)
                self.map.set(0, [usual])
            self.out.emit(shapes(self.value.get(), self.list.get(), self.map.get(0, [])))

    return Shape


@dataclass
class Seen:
    cause: str
    value: int | None
    list: "list[int]"
    map: "list[str]"
    timers: "list[str]"


class Script(Handler):
    def __init__(self, setup):
        ttl = setup.param("ttl", timedelta, None)
        self.value = setup.value("value", int, ttl)
        self.list = setup.list("list", int, ttl)
        self.map = setup.map("map", str, int, ttl)
        self.out, self.side = setup.output(Seen), setup.output(str, "side")

    def on_row(self, row, ctx):
        self.run(row["script"] or "", "row", ctx)

    def on_timer(self, timer, ctx):
        self.run(timer.tag, "timer", ctx)

    def run(self, script, cause, ctx):
        words = iter(script.split())

        def number():
            return int(next(words))

        def set_timer(tag, delay):
            ctx.set_timer(ctx.now() + delay * MILLI, Clock.PROCESSING, tag)

        actions = {
            "set": lambda: self.value.set(number()),
            "append": lambda: self.list.append(number()),
            "put": lambda: self.map.set(next(words), number()),
            "remove": lambda: self.map.remove(next(words)),
            "side": lambda: self.side.emit(next(words)),
            "cancel": lambda: ctx.delete_timer(tag=next(words)),
            "timer": lambda: set_timer(next(words), number()),
            "clear": lambda: [state.clear() for state in (self.value, self.list, self.map)],
            "sleep": lambda: time.sleep(number() / 1000),
        }
        for word in words:
            if word == "throw":
                raise RuntimeError(REASON)
            if word in actions:
                actions[word]()
        entries = [f"{key}={value}" for key, value in self.map.items()]
        tags = [timer.tag for timer in ctx.timers()]
        self.out.emit(Seen(cause, self.value.get(), self.list.get(), entries, tags))


@dataclass
class Place:
    lat: float | None
    name: str | None


@dataclass
class Everything:
    flag: bool | None
    small: Int32 | None
    big: int | None
    single: Annotated[float, "float"] | None
    real: float | None
    price: Annotated[Decimal, "decimal(19,2)"] | None
    text: str | None
    blob: bytes | None
    day: date | None
    time: datetime | None
    numbers: list[int | None] | None
    tags: dict[str, list[str]] | None
    place: Place | None


class Remember(Handler):
    def __init__(self, setup):
        self.last, self.out = setup.value("last", Everything), setup.output(Everything)

    def on_row(self, row, ctx):
        if last := self.last.get():
            self.out.emit(asdict(last))
        self.last.set(Everything(*(row[field.name] for field in fields(Everything))))


class Limits(Handler):
    def __init__(self, setup):
        self.payments = setup.input("payments")
        self.limit, self.out = setup.value("limit", int), setup.output_like(self.payments)

    def on_row(self, row, ctx):
        if row.input == self.payments:
            if row["amount"] > self.limit.get(2**63):
                self.out.emit(row)
        elif row.is_tombstone:
            self.limit.clear()
        else:
            self.limit.set(row["limit"])


@dataclass
class Amount:
    amount: int


class Deleter(Handler):
    def __init__(self, setup):
        self.out, self.rows = setup.output(Amount), setup.output_like(setup.input(), "rows")

    def on_row(self, row, ctx):
        if row["amount"] > 0:
            self.out.emit(Amount(row["amount"]))
            self.rows.emit(row)
        elif row["amount"] == 0:
            self.out.delete()
            self.rows.delete()
        else:
            self.out.delete(Amount(row["amount"]))
            self.rows.delete(row)


# Under the names that the C++ ones have.
globals().update(
    {handler.__name__.lower(): handler for handler in Base.__subclasses__()},
    **{h.__name__.lower(): h for h in (Dedupe, Stamp, Declare, Script, Remember, Limits, Deleter)},
    **{"timer-calls": TimerCalls},
    narrow=shape(("n", Int32, 5), ("tag", str, "a")),
    wide=shape(("tag", str, "b"), ("n", int, 6), ("hits", int, 7)),
    untagged=shape(("n", int, 0)),
    renamed=shape(("m", Int32, 0), ("tag", str, "")),
    retagged=shape(("n", int, 0), ("tag", Int32, 0)),
)
