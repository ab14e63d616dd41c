"""One specification for each pretrained model. This module imports nothing heavy."""

import csv
from dataclasses import dataclass
from enum import IntEnum

from skbfactor._base.parameters import check_choice
from skbfactor._base.quantities import FLEXIBILITY, RMSF, Quantity
from skbfactor._base.resources import shipped_folder


class Detail(IntEnum):
    """How much a file tells about a protein; each level includes those below it."""

    SEQUENCE = 0
    TRACE = 1
    FULL_ATOM = 2
    LATTICE = 3


@dataclass(frozen=True, kw_only=True)
class Specification:
    """What a pretrained model reads and predicts, and how the zoo's copy is made."""

    name: str
    input: str  # in words, for `skbfactor models`
    needs: Detail
    atoms: str  # the finest sites that it tells apart: "ca", "heavy" or "all"
    quantity: Quantity = FLEXIBILITY
    recipe: str  # the function that makes the unfitted estimator, as "module:name"
    trained_on: tuple[str, ...] = ("xray", "wide")  # the sets of structures
    teacher: str | None = None  # the model whose predictions steady its labels
    starts_from: str | None = None  # the model whose weights it fine-tunes
    builder: str = "model_zoo.train_structures:build"  # what `python -m model_zoo.train` calls


_RECIPES = "skbfactor.zoo.recipes"
_MODELS = (
    Specification(
        name="crystal",
        input="a full-atom structure with its lattice",
        needs=Detail.LATTICE,
        atoms="all",
        recipe=f"{_RECIPES}:crystal",
    ),
    Specification(
        name="isolated",
        input="any full-atom structure, predicted ones included",
        needs=Detail.FULL_ATOM,
        atoms="all",
        recipe=f"{_RECIPES}:isolated",
        trained_on=("xray", "wide", "predicted"),
        starts_from="crystal",
    ),
    Specification(
        name="solution",
        input="any structure or trace; gives RMSF in solution",
        needs=Detail.TRACE,
        atoms="all",
        quantity=RMSF,
        recipe="skbfactor.zoo.solution_recipe:make",
        trained_on=(),
        builder="model_zoo.train_solution:build",
    ),
    Specification(
        name="calpha",
        input="a C-alpha trace or a backbone",
        needs=Detail.TRACE,
        atoms="ca",
        recipe=f"{_RECIPES}:calpha",
        trained_on=("xray", "wide", "predicted"),
        starts_from="isolated",
    ),
    Specification(
        name="sequence",
        input="a sequence",
        needs=Detail.SEQUENCE,
        atoms="ca",
        recipe=f"{_RECIPES}:sequence",
        teacher="isolated",
        builder="model_zoo.train_sequences:build_sequence",
    ),
    Specification(
        name="sequence-esm",
        input="a sequence (needs the esm extra)",
        needs=Detail.SEQUENCE,
        atoms="ca",
        recipe=f"{_RECIPES}:sequence_esm",
        teacher="isolated",
        builder="model_zoo.train_sequences:build_embedded",
    ),
    Specification(
        name="gdv",
        input="a full-atom structure; Praznikar's published coefficients",
        needs=Detail.FULL_ATOM,
        atoms="heavy",
        recipe=f"{_RECIPES}:gdv",
        trained_on=(),
        builder="model_zoo.train:build_published",
    ),
    Specification(
        name="seqgnm",
        input="a sequence; also gives modes and correlation maps",
        needs=Detail.SEQUENCE,
        atoms="ca",
        recipe=f"{_RECIPES}:seqgnm",
        builder="model_zoo.train_sequences:build_contacts",
    ),
)
SPECIFICATIONS = {model.name: model for model in _MODELS}


def specification(name: str, parameter: str = "name") -> Specification:
    check_choice(parameter, name, SPECIFICATIONS)
    return SPECIFICATIONS[name]


def best_model_for(detail: Detail) -> Specification:
    """Give the first model of B that uses all that a file tells."""
    return next(m for m in _MODELS if m.needs == detail and m.quantity == FLEXIBILITY)


def model_card(name: str) -> str:
    """Give a model's card, in Markdown."""
    return (shipped_folder("model_zoo") / f"{specification(name).name}.md").read_text("utf-8")


def shipped_table(name: str) -> list[dict[str, str]]:
    """Read one of the zoo's small tables, without pandas."""
    with (shipped_folder("model_zoo") / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
