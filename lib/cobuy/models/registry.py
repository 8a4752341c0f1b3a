"""The models, by their names in `model.name`."""

from cobuy.config import Settings
from cobuy.errors import CobuyError
from cobuy.models.content import Content
from cobuy.models.gnn.model import Gcn, LightGcn
from cobuy.models.hybrid.model import Hybrid
from cobuy.models.item import ItemNeighbors
from cobuy.models.model import Model
from cobuy.models.popular import Popular
from cobuy.models.user import UserNeighbors
from cobuy.models.walks import P3Alpha, RP3Beta

MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (Popular, Content, ItemNeighbors, UserNeighbors, P3Alpha, RP3Beta, Hybrid, Gcn, LightGcn)
}


def model_of(settings: Settings) -> Model:
    if settings.model.name not in MODELS:
        raise CobuyError(
            f"The setting model.name cannot be {settings.model.name!r}. The models are {', '.join(MODELS)}."
        )
    return MODELS[settings.model.name](settings)
