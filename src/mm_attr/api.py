"""The public names. Importing them registers the Auto classes and the pipeline."""

from mm_attr.data.catalogue import load_catalogue
from mm_attr.data.corpora.amazon import load_amazon
from mm_attr.data.corpora.kaggle import load_kaggle
from mm_attr.data.corpora.rakuten import load_rakuten
from mm_attr.data.layout import Layout
from mm_attr.errors import InputError
from mm_attr.inference.pipeline import AttributePipeline
from mm_attr.inference.predictor import AttributePredictor
from mm_attr.jobs.audit import audit
from mm_attr.jobs.decisions import ReviewSession
from mm_attr.jobs.evaluate import evaluate
from mm_attr.jobs.export import export_onnx
from mm_attr.jobs.fill import fill
from mm_attr.jobs.search.evaluate import evaluate_search
from mm_attr.jobs.search.index import index_catalogue
from mm_attr.jobs.search.train import train_search
from mm_attr.jobs.train import train
from mm_attr.metrics.evaluate_metric import ChainMetric
from mm_attr.models.baselines import (
    AttentiveMultiTaskForAttributes,
    BinaryMultiLabelForAttributes,
    MultiClassForAttributes,
    MultiTaskForAttributes,
    SelfAttentiveMultiTaskForAttributes,
)
from mm_attr.models.configuration import AttributeConfig
from mm_attr.models.sequential import MultimodalSequentialForAttributes
from mm_attr.processing.processor import AttributeProcessor
from mm_attr.processing.tokenizer import AttributeTokenizer
from mm_attr.schema import Schema
from mm_attr.training.collator import AttributeCollator
from mm_attr.training.recipe import Recipe
from mm_attr.training.trainer import AttributeTrainer
