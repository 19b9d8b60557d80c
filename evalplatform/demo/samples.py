"""The demo's three datasets, generated in the active language from a few facts and patterns."""

import random
from itertools import product

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from apps.datasets.samples import SampleData

SUMS = gettext_noop("Word problems")
CAPITALS = gettext_noop("Capitals")
SUPPORT = gettext_noop("Support replies")


def list_word_problems() -> list[SampleData]:
    rng, samples = random.Random(1), []
    for _round in range(60):
        a, b, c = rng.randint(12, 95), rng.randint(3, 19), rng.randint(2, 9)
        for category, pattern, answer in (
            (
                _("Sums"),
                _("A shelf holds {a} books. {b} are lent and {c} return. How many are there?"),
                a - b + c,
            ),
            (_("Products"), _("A crate holds {a} pears. How many are in {b} crates?"), a * b),
            (
                _("Two steps"),
                _("I buy {c} boxes of {a} pencils and give away {b} pencils. How many are left?"),
                a * c - b,
            ),
        ):
            prompt = pattern.format(a=a, b=b, c=c)
            samples.append(SampleData(prompt=prompt, references=[str(answer)], category=category))
    return samples


def list_capitals() -> list[SampleData]:
    continents = {
        _("Europe"): _(
            "France Paris, Spain Madrid, Italy Rome, Poland Warsaw, Norway Oslo, Greece Athens, "
            "Austria Vienna, Portugal Lisbon, Finland Helsinki"
        ),
        _("Asia"): _(
            "Japan Tokyo, Thailand Bangkok, Vietnam Hanoi, Nepal Kathmandu, Jordan Amman, "
            "Qatar Doha, Laos Vientiane, Iran Tehran, Oman Muscat"
        ),
        _("Africa"): _(
            "Egypt Cairo, Kenya Nairobi, Ghana Accra, Senegal Dakar, Morocco Rabat, "
            "Nigeria Abuja, Uganda Kampala, Angola Luanda, Zambia Lusaka"
        ),
    }
    return [
        SampleData(prompt=prompt, references=[answer], category=continent)
        for continent, facts in continents.items()
        for country, city in map(str.split, facts.split(", "))
        for prompt, answer in (
            (_("What is the capital of {}?").format(country), city),
            (_("Which country's capital is {}?").format(city), country),
        )
    ]


def list_support_replies() -> list[SampleData]:
    goods = _("kettle, desk lamp, rain jacket, backpack, headset, yoga mat, toaster, tent")
    policies = [
        (
            _("Returns"),
            _("Order {order}: I changed my mind about the {item}. Can I send it back?"),
            _("Yes. Send the {item} back within {days} days in its box. We refund it on arrival."),
        ),
        (
            _("Shipping"),
            _("Order {order}: When will my {item} arrive?"),
            _("Your {item} arrives within {days} days. We send a tracking link when it leaves us."),
        ),
        (
            _("Repairs"),
            _("Order {order}: My {item} broke after a month. What now?"),
            _("We repair the {item} free of charge. It takes {days} days, and we pay the postage."),
        ),
    ]
    rng = random.Random(2)
    return [
        SampleData(
            prompt=question.format(order=rng.randint(1000, 9999), item=item),
            references=[reply.format(item=item, days=rng.randint(3, 30))],
            category=topic,
        )
        for item, (topic, question, reply) in product(goods.split(", ") * 3, policies)
    ]


DATASETS = {SUMS: list_word_problems, CAPITALS: list_capitals, SUPPORT: list_support_replies}
