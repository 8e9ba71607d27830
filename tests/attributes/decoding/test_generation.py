"""`generate` on untrained networks, whose random preferences would break any missing constraint."""

import itertools
import math

import pytest
import torch
from support import PATHS, SCHEMA, TINY, random_inputs

from mm_attr import (
    AttributeConfig,
    InputError,
    MultimodalSequentialForAttributes,
)
from mm_attr.attributes.decoding.marginals import read_beams
from mm_attr.attributes.predicting.backend import Backend
from mm_attr.attributes.training.presets import PRESETS
from mm_attr.schema.chain import BOS, UNKNOWN, Attribute, Nesting, Schema

LEGAL = [
    {"category": category, "colour": colour, "type": kind}
    for category, kinds in (("Shoes", ("Boot", "Cream")), ("Tops", ("Shirt", "Vest")))
    for colour in ("Cream", "Red")
    for kind in kinds
]


def build(schema=SCHEMA, preset="paper", **fields):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "encoder_layers": 2, "decoder_layers": 3, "text_vocab_size": 20}
    settings = {**PRESETS[preset].config, **(TINY if preset == "fast" else {}), **sizes, **fields}
    config = AttributeConfig(chain=schema.to_dict(), backbone="test_resnet", **settings)
    return MultimodalSequentialForAttributes(config).eval()


def decode(chains, schema=SCHEMA):
    return [schema.decode(chain[1:-1]) for chain in chains.tolist()]


def sample(model, **options):
    chains = model.generate(
        **random_inputs(1), do_sample=True, num_return_sequences=2000, **options
    )
    return decode(chains, model.schema)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("num_beams", [1, 4])
def test_cached_and_uncached_decoding_agree(preset, num_beams):
    model = build(preset=preset)
    options = {"num_beams": num_beams, "num_return_sequences": num_beams, "output_scores": True}
    cached, plain = (
        model.generate(**random_inputs(), **options, use_cache=use, return_dict_in_generate=True)
        for use in (True, False)
    )
    assert torch.equal(cached.sequences, plain.sequences)
    torch.testing.assert_close(torch.stack(cached.scores), torch.stack(plain.scores))


def test_each_step_reads_one_label_and_the_inputs_are_encoded_once():
    model, steps, encodings = build(), [], []
    model.embedding.register_forward_pre_hook(lambda _, args: steps.append(args[0].shape[1]))
    model.encoder.register_forward_hook(lambda *_: encodings.append(1))
    model.generate(**random_inputs(), num_beams=3)
    assert steps == [1] * 4
    assert encodings == [1]


def test_sampling_reaches_every_legal_chain_and_no_other():
    assert {tuple(c.values()) for c in sample(build())} == {tuple(c.values()) for c in LEGAL}


def test_sampling_reaches_every_node_of_a_tree_and_no_other():
    assert {chain["path"] for chain in sample(build(PATHS))} == set(PATHS.attributes[0].values)


def test_without_the_hierarchy_only_positions_are_constrained():
    chains = sample(build(hierarchy=False))
    every = itertools.product(*(attribute.values for attribute in SCHEMA.attributes))
    assert {tuple(chain.values()) for chain in chains} <= set(every)
    assert not all(chain in LEGAL for chain in chains)


def test_a_child_may_come_before_its_parent():
    backwards = Schema(SCHEMA.attributes[::-1], SCHEMA.nestings)
    assert all(chain in LEGAL for chain in sample(build(backwards)))


def test_a_parent_without_children_leaves_the_child_blank():
    schema = Schema(
        [Attribute("category", ["Gifts", "Tops"]), Attribute("type", ["Vest"])],
        [Nesting("category", "type", [["Tops", "Vest"]])],
    )
    assert {tuple(c.values()) for c in sample(build(schema))} == {("Gifts", None), ("Tops", "Vest")}


def exact_log_probability(model, inputs, values):
    """Renormalise by hand over the legal chains that share each prefix."""
    chain = SCHEMA.encode(values)
    logits = model(**inputs, decoder_input_ids=torch.tensor([[BOS, *chain]])).logits[0]
    total = 0
    for step, label in enumerate(chain):
        options = sorted({c[step] for c in map(SCHEMA.encode, LEGAL) if c[:step] == chain[:step]})
        total += logits[step, label] - logits[step, options].logsumexp(dim=0)
    return total.item()


@pytest.mark.parametrize("given", [{}, {"type": "Vest"}, {"type": "Boot"}, {"colour": "Red"}])
def test_beams_rank_chains_by_joint_probability_given_the_known_values(given):
    model, inputs = build(), random_inputs(1)
    fitting = [chain for chain in LEGAL if given.items() <= chain.items()]
    fitting.sort(key=lambda chain: -exact_log_probability(model, inputs, chain))
    result = model.generate(
        **inputs,
        known=torch.tensor([SCHEMA.encode(given)]),
        num_beams=8,
        num_return_sequences=len(fitting),
        length_penalty=0,
        return_dict_in_generate=True,
        output_scores=True,
    )
    assert decode(result.sequences) == fitting
    expected = [exact_log_probability(model, inputs, chain) for chain in fitting]
    assert result.sequences_scores.tolist() == pytest.approx(expected, abs=1e-4)


def test_contradictory_known_values_are_refused():
    known = torch.tensor([SCHEMA.encode({"category": "Shoes", "type": "Vest"})])
    with pytest.raises(InputError, match="contradict"):
        build().generate(**random_inputs(1), known=known)


def test_attention_covers_the_photo_and_the_real_pieces():
    inputs = random_inputs()
    inputs["input_ids"][0, 3:] = 0
    result = build().generate(**inputs, output_attentions=True, return_dict_in_generate=True)
    assert len(result.cross_attentions) == 4
    image, text = result.cross_attentions[0]
    assert (image.shape, text.shape) == ((3, 8, 1, 4), (3, 8, 1, 5))
    torch.testing.assert_close(text.sum(dim=-1), torch.ones(3, 8, 1))
    assert not text[0, :, :, 3:].any()


def test_encoder_outputs_can_be_reused():
    model, inputs = build(), random_inputs()
    memory = model.encoder(**inputs)
    for _ in range(2):
        chains = model.generate(encoder_outputs=memory, num_beams=2)
        assert torch.equal(chains, model.generate(**inputs, num_beams=2))


def test_an_absent_input_equals_a_masked_one():
    model, inputs = build(preset="fast"), random_inputs()
    masked = model(**inputs, image_mask=torch.zeros(3, dtype=torch.bool)).logits
    torch.testing.assert_close(model(input_ids=inputs["input_ids"]).logits, masked)
    masked = model(**inputs, attention_mask=torch.zeros(3, 5)).logits
    torch.testing.assert_close(model(pixel_values=inputs["pixel_values"]).logits, masked)


def test_modality_dropout_hides_either_input_but_never_the_last():
    model = build(text_dropout=0.4, image_dropout=0.4).train()
    inputs = random_inputs(200)
    memory = model.encoder(**inputs, image_mask=torch.arange(200) >= 100)
    text, image = memory.text_mask[:, 0], memory.image_mask[:, 0]
    assert (text | image).all()
    assert 20 < (~text[100:]).sum() < 60
    assert 20 < (~image[100:]).sum() < 60


def test_a_batch_of_blanks_has_a_finite_loss():
    assert build()(**random_inputs(), labels=torch.full((3, 4), UNKNOWN)).loss == 0


@pytest.mark.parametrize("schema", [SCHEMA, PATHS])
@pytest.mark.parametrize("beams", [1, 3])
def test_the_predictors_search_finds_what_generate_does(schema, beams):
    model, inputs = build(schema, "fast"), random_inputs(6)
    model.generation_config.num_beams = beams
    known = torch.tensor([schema.encode({"type": "Vest"} if row % 2 else {}) for row in range(6)])
    chains = Backend(model).search(inputs, known).chains
    assert torch.equal(chains[:, 0], model.generate(**inputs, known=known)[:, 1:-1])


def test_the_linear_member_alone_gives_a_softmax_over_whole_paths():
    model, nodes = build(PATHS, "fast", ngram_vocab_size=1), PATHS.attributes[0].values
    scorer = model.encoder.ngrams
    scorer.network_weight, scorer.bias = 0 * scorer.bias, torch.randn(len(scorer.bias))
    scorer.weight.zero_()
    model.generation_config.num_beams = len(nodes)
    grams = {"ngram_ids": torch.zeros(1, 1).long(), "ngram_weights": torch.ones(1, 1)}
    beams = Backend(model).search(random_inputs(1) | grams, torch.tensor([PATHS.encode({})]))
    expected = scorer.bias[[PATHS.labels.index(node) for node in nodes]].softmax(dim=0)
    torch.testing.assert_close(beams.weights[0], expected.sort(descending=True).values)


def test_a_confidence_counts_the_doubt_about_earlier_attributes():
    model, inputs = build(), random_inputs(1)
    model.generation_config.num_beams = len(LEGAL)
    known = torch.tensor([SCHEMA.encode({})])
    (values,), (estimates,) = read_beams(Backend(model).search(inputs, known), SCHEMA, known, 3)
    for name, value in values.items():
        chains = [chain for chain in LEGAL if chain[name] == value]
        exact = sum(math.exp(exact_log_probability(model, inputs, chain)) for chain in chains)
        assert estimates[name].choices == [(value, pytest.approx(exact, abs=1e-4))]
