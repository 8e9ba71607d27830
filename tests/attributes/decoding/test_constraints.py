"""Constrained decoding on random schemas, against a list of every legal chain."""

import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mm_attr.attributes.decoding.beams import search_chains
from mm_attr.attributes.decoding.constraints import ChainConstraints
from mm_attr.schema.chain import Attribute, Nesting, Schema


@st.composite
def schemas(draw):
    """A forest of nestings, in any order, in which every value has a parent and a child."""
    values = {name: list("xyz"[: draw(st.integers(1, 3))]) for name in "abcd"}
    nestings = []
    for index, child in enumerate("bcd", start=1):
        if parent := draw(st.sampled_from([None, *"abcd"[:index]])):
            pairs = {(draw(st.sampled_from(values[parent])), value) for value in values[child]}
            pairs |= {(value, draw(st.sampled_from(values[child]))) for value in values[parent]}
            nestings.append(Nesting(parent, child, sorted(map(list, pairs))))
    return Schema([Attribute(n, values[n]) for n in draw(st.permutations("abcd"))], nestings)


def legal_chains(schema):
    every = itertools.product(*(attribute.values for attribute in schema.attributes))
    named = (dict(zip(schema.names, chain, strict=True)) for chain in every)
    return [c for c in named if all([c[n.parent], c[n.child]] in n.pairs for n in schema.nestings)]


@given(schemas(), st.dictionaries(st.sampled_from("abcd"), st.just("x")), st.integers(0, 1000))
def test_beams_find_the_chains_and_chances_that_brute_force_does(schema, given_values, seed):
    legal, constraints = legal_chains(schema), ChainConstraints(schema)
    fitting = [chain for chain in legal if given_values.items() <= chain.items()]
    known = torch.tensor([schema.encode(given_values)])
    assert constraints.contradicted(known).any() == (not fitting)
    if not fitting:
        return
    # A label's logit depends on the one before it. They are small, so that no beam is negligible.
    size = len(schema.labels)
    logits = torch.rand(size, size, generator=torch.Generator().manual_seed(seed)) / 2
    encoded = [schema.encode(chain) for chain in legal]

    def chance(chain):
        steps = []
        for step, (previous, label) in enumerate(itertools.pairwise([0, *chain])):
            options = {other[step] for other in encoded if other[:step] == chain[:step]}
            steps.append(
                logits[previous, label].exp() / logits[previous, list(options)].exp().sum()
            )
        return math.prod(steps).item()

    expected = {tuple(chain): chance(chain) for chain in map(schema.encode, fitting)}

    def advance(chains, *_):
        return logits[chains[:, -1], constraints.spans[chains.shape[1]]]

    beams = search_chains(logits[:1, constraints.spans[0]], advance, constraints, known, 81)
    pairs = zip(beams.chains[0].tolist(), beams.weights[0].tolist(), strict=True)
    found = {tuple(chain): weight * sum(expected.values()) for chain, weight in pairs if weight}
    assert found == pytest.approx(expected, abs=1e-5)
