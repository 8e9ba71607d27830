"""The public names. Importing them registers the Auto classes and the pipeline."""

from mm_attr.attributes.configuration import AttributeConfig
from mm_attr.attributes.modeling.baselines import (
    AttentiveMultiTaskForAttributes,
    BinaryMultiLabelForAttributes,
    MultiClassForAttributes,
    MultiTaskForAttributes,
    SelfAttentiveMultiTaskForAttributes,
)
from mm_attr.attributes.modeling.extractor.model import SpanExtractor
from mm_attr.attributes.modeling.sequential import MultimodalSequentialForAttributes
from mm_attr.attributes.predicting.pipeline import AttributePipeline
from mm_attr.attributes.predicting.predictor import AttributePredictor
from mm_attr.attributes.processing.processor import AttributeProcessor
from mm_attr.attributes.processing.tokenizer import AttributeTokenizer
from mm_attr.attributes.training.collator import AttributeCollator
from mm_attr.attributes.training.metric import ChainMetric
from mm_attr.attributes.training.recipe import Recipe
from mm_attr.attributes.training.trainer import AttributeTrainer
from mm_attr.catalogue.corpora.amazon import load_amazon
from mm_attr.catalogue.corpora.extraction import load_extraction
from mm_attr.catalogue.corpora.kaggle import load_kaggle
from mm_attr.catalogue.corpora.rakuten import load_rakuten
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.reader import load_catalogue
from mm_attr.errors import InputError
from mm_attr.review.session import ReviewSession
from mm_attr.schema.chain import Schema
from mm_attr.workflows.audit import audit
from mm_attr.workflows.evaluate import evaluate
from mm_attr.workflows.export import export_onnx
from mm_attr.workflows.fill.run import fill
from mm_attr.workflows.search.evaluate import evaluate_search
from mm_attr.workflows.search.index import index_catalogue
from mm_attr.workflows.search.train import train_search
from mm_attr.workflows.train import train
