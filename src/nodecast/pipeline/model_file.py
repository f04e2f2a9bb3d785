"""The model file: safetensors, with the model's outline as JSON in its metadata."""

from __future__ import annotations

from itertools import chain
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from nodecast.data.graph import GraphPrior
from nodecast.data.roles import Kind, Roles
from nodecast.data.scaling import Scaling
from nodecast.data.timeaxis import TimeAxis
from nodecast.errors import NodecastError
from nodecast.files import PathLike
from nodecast.forecasters.blend import Blend
from nodecast.forecasters.cumulative import Cumulative
from nodecast.forecasters.registry import MODELS, spec_of
from nodecast.mechanism.effects import EffectModel
from nodecast.mechanism.exposure import CovariateResponse
from nodecast.mechanism.linear import LinearResponse
from nodecast.mechanism.links import Links
from nodecast.pipeline.choice import Candidate
from nodecast.pipeline.experience import Experience
from nodecast.pipeline.graph import GraphCheck
from nodecast.pipeline.law.record import FoundLaw, LawRecord, Territory
from nodecast.pipeline.schema import Schema, Total
from nodecast.scoring.skill import Skill
from nodecast.storage import codec
from nodecast.storage.migrations import FORMAT
from nodecast.storage.records import Classes, ClassTable
from nodecast.uncertainty.calibration import Calibration
from nodecast.uncertainty.copula import Copula
from nodecast.uncertainty.growth import Growth
from nodecast.uncertainty.limits import Limits
from nodecast.uncertainty.own_quantiles import OwnQuantiles
from nodecast.uncertainty.revisions import Revisions
from nodecast.uncertainty.sizes import ErrorSizes, Features
from nodecast.uncertainty.zeros import Intermittence

KIND = "nodecast model"

# The classes that any model may hold. Each spec adds its own. A stored name never changes, though its class's may.
SHARED_CLASSES: Classes = {
    "Blend": Blend,
    "Calibration": Calibration,
    "Candidate": Candidate,
    "Cumulative": Cumulative,
    "Copula": Copula,
    "CovariateResponse": CovariateResponse,
    "ErrorFeatures": Features,
    "ErrorSizes": ErrorSizes,
    "FoundLaw": FoundLaw,
    "GraphCheck": GraphCheck,
    "GraphPrior": GraphPrior,
    "Experience": Experience,
    "Growth": Growth,
    "Intermittence": Intermittence,
    "Kind": Kind,
    "LawRecord": LawRecord,
    "LawTerritory": Territory,
    "Limits": Limits,
    "LinearResponse": LinearResponse,
    "Links": Links,
    "Mechanism": EffectModel,
    "OwnQuantiles": OwnQuantiles,
    "Revisions": Revisions,
    "Roles": Roles,
    "Scaling": Scaling,
    "Schema": Schema,
    "Skill": Skill,
    "TimeAxis": TimeAxis,
    "Total": Total,
}


def save(path: PathLike, model: object) -> None:
    codec.write(path, model, _table(type(model)), kind=KIND)


def load(path: PathLike, model_class: type) -> Any:
    if not Path(path).is_file():
        raise NodecastError(f"There is no file {path}. Check the path, or make a model with `nodecast fit`.")
    try:
        metadata = codec.read_metadata(path)
        if metadata.get("kind") != KIND:
            raise ValueError("it is another kind of file")
        if (version := int(metadata["format"])) <= FORMAT:
            return codec.read(path, _table(model_class))
    except (SafetensorError, ValueError, KeyError, TypeError):
        raise NodecastError(
            f"{path} is not a nodecast model file, or it is damaged or cut off. Copy it again, or fit again."
        ) from None
    raise NodecastError(f"{path} has model format {version}, and this nodecast reads up to {FORMAT}. Upgrade nodecast.")


def _table(model_class: type) -> ClassTable:
    return ClassTable(chain([{"Model": model_class}, SHARED_CLASSES], (spec_of(name).stores for name in MODELS)))
