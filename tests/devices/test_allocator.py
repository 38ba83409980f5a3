"""The allocator against a search of every combination."""

from itertools import combinations, product
from random import Random

import pytest

from moorage.scheduler.fit.devices.allocator import TOO_FEW, TOO_HARD, allocate
from moorage.scheduler.fit.devices.inventory import DeviceId, Unit
from moorage.scheduler.fit.devices.wishes import Option, Wish

ATTRIBUTES = (("d", "numa"), ("d", "root"))


def unit(name, plain=True, **values):
    attributes = {("attributes", "d", key): ("int", value) for key, value in values.items()}
    return Unit(DeviceId("d", "p", str(name)), attributes, plain, None)


def option(names, count, **fields):
    """Its filter stands for the names of the devices that it selects."""
    return Option("r", "c", tuple(map(str, names)), count, **fields)


def run(wishes, units, taken=()):
    def offered(option):
        return [(each, True) for each in units if each.id.name in option.filter]

    return allocate(wishes, offered, lambda device: device in taken)


def random_case(random):
    def values():
        return {name: random.randrange(2) for _, name in ATTRIBUTES if random.random() < 0.95}

    def random_option():
        count = random.choice([1, 1, 1, 2, None])
        covered = tuple(index for index in (0, 1) if count and random.random() < 0.3)
        names = random.sample(range(6), random.randint(1, 6) if count else random.randint(0, 2))
        return option(names, count, admin=random.random() < 0.15, constraints=covered)

    def random_request():
        return tuple(random_option() for _ in range(random.choice([1, 1, 2])))

    units = [unit(name, random.random() < 0.95, **values()) for name in range(6)]
    sizes = random.choice([[1], [2], [3], [1, 1], [2, 1], [1, 1, 1]])
    wishes = [Wish(tuple(random_request() for _ in range(size)), ATTRIBUTES) for size in sizes]
    return wishes, units, {each.id for each in units if random.random() < 0.15}


def ways(claim, request, units):
    for each in request:
        selected = [it for it in units if it.id.name in each.filter]
        for chosen in combinations(selected, each.count or len(selected)) if selected else ():
            yield claim, each, list(chosen)


def is_lawful(answer, taken):
    used, agreed = [], {}
    for claim, each, chosen in answer:
        for it in chosen:
            clash = (claim, it.id) in used if each.admin else it.id in taken | {device for _, device in used}
            if clash or not it.plain:
                return False
            used.append((claim, it.id))
            for index in each.constraints:
                value = it.values.get(("attributes", *ATTRIBUTES[index]))
                if value is None or agreed.setdefault((claim, index), value) != value:
                    return False
    return True


@pytest.mark.parametrize("seed", range(10))
def test_it_finds_a_lawful_allocation_exactly_when_there_is_one(seed):
    random, outcomes = Random(seed), set()
    for _ in range(300):
        wishes, units, taken = random_case(random)
        choices = [list(ways(n, each, units)) for n, wish in enumerate(wishes) for each in wish.requests]
        best = next((answer for answer in product(*choices) if is_lawful(answer, taken)), None)

        found = run(wishes, units, taken)

        outcomes.add(best is None)
        if best is None:
            assert found == TOO_FEW
            continue
        answer = [(pick.claim, pick.option, list(pick.units)) for pick in found]
        assert all(way in possible for way, possible in zip(answer, choices, strict=True))
        assert is_lawful(answer, taken)
        assert answer[0][1] == best[0][1]
    assert outcomes == {True, False}


def test_requests_that_compete_for_many_devices_need_no_search():
    wish = Wish(((option(range(32), 16),), (option(range(16), 16),)))

    anything, particular = run([wish], [unit(name) for name in range(32)])

    assert [int(each.id.name) for each in (*particular.units, *anything.units)] == list(range(32))


def test_an_option_that_would_overfill_the_claim_is_passed_over():
    wish = Wish(((option(range(40), None), option(range(40), 2)),))

    assert [len(pick.units) for pick in run([wish], [unit(name) for name in range(40)])] == [2]


def test_a_hopeless_search_is_given_up():
    wishes = [Wish(((option(range(15), 1, constraints=(0,)),),), ATTRIBUTES)] * 16

    assert run(wishes, [unit(name, numa=name) for name in range(15)]) == TOO_HARD
