"""Options that several commands share."""

from collections.abc import Callable
from functools import reduce, wraps
from pathlib import Path
from typing import Any

import click

from fac.backbone.catalogue import CATALOGUE, DEFAULT_BACKBONE, DEFAULT_IMAGE_TEXT_MODEL


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def _store_or_default(context: click.Context, option: click.Parameter, value: Path | None) -> Path:
    if context.resilient_parsing:  # the shell is completing a word
        return Path()
    from fac.project.config import read_project
    from fac.store.root import DEFAULT_STORE

    return value or Path(read_project(Path()).store or DEFAULT_STORE).expanduser()


def _as_settings(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if wrong := [value for value in values if "=" not in value]:
        raise click.BadParameter(f"{wrong[0]!r} is not NAME=VALUE.")
    pairs = (value.split("=", 1) for value in values)
    return {name.strip(): text.strip() for name, text in pairs}


def _load_plugins(context: click.Context, option: click.Parameter, paths: tuple[Path, ...]) -> None:
    if paths and not context.resilient_parsing:  # pressing Tab must not run them
        from fac.project.plugins import load_plugins

        load_plugins(paths)


# Whether a path can be read is for the code that reads it to say.
PATH = click.Path(path_type=Path, readable=False)
SESSION = click.IntRange(min=0)

store = click.option(
    "--store",
    type=PATH,
    metavar="DIR",
    callback=_store_or_default,
    help="The feature store. Default: the one in fac.toml, or ./features.",
)
space = click.option("--space", metavar="NAME", help="The feature space, where a store has several backbones.")
run = click.option("--run", metavar="NAME", help="The run. Default: the current one.")
out = click.option(
    "--out", type=PATH, metavar="FILE", help="Write a row for each image, as .csv, .tsv, .xlsx, .parquet or .json."
)
out_format = click.option(
    "--format",
    type=click.Choice(["camtrap-dp", "megadetector", "ecotaxa", "xmp"]),
    help="Write --out for another tool. A Camtrap DP, and XMP sidecars, go into a folder.",
)
survey = click.option(
    "--survey", type=PATH, metavar="FILE.toml", help="Who made the survey and how, and where and when cameras stood."
)
folders = click.option("--folders", type=PATH, metavar="DIR", help="Make a folder of links for each category, in DIR.")
copy = click.option("--copy", is_flag=True, help="Fill the folders or the package with copies, not links.")
with_people = click.option("--with-people", is_flag=True, help="Include the pictures that may show people.")
with_gps = click.option("--with-gps", is_flag=True, help="Keep the GPS tags in copied photos and clips.")
outputs = _together(out, out_format, survey, folders, copy, with_people, with_gps)
moved_weights = click.option("--weights", type=PATH, help="The backbone's own checkpoint, if it has moved.")
settings = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_as_settings,
    help="Change a setting. Repeatable.",
)
plugin = click.option(
    "--plugin",
    type=PATH,
    multiple=True,
    envvar="FAC_PLUGIN",
    metavar="FILE.py",
    callback=_load_plugins,
    expose_value=False,
    help="Run a file that registers parts or methods of your own. Repeatable.",
)
dataset = click.option(
    "--dataset", metavar="NAME", help="cub200, cars196, tiny-imagenet, inat550, mit67, dogs, aircraft or cifar100."
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
shard = click.option("--shard", metavar="I/N", help="Do share I of N, from 1, as one job of an array.")
loop_device = click.option("--device", default="auto", metavar="NAME", help="auto, cpu or cuda.")
newest_session = click.option("--session", type=SESSION, metavar="N", help="Default: the newest.")
names = click.option(
    "--names", type=PATH, metavar="FILE", help="A checklist: a .txt with a name a line, or a table with a name column."
)
NAMES_MODEL_HELP = (
    "The image-text model that suggests names, such as hf-hub:imageomics/bioclip. "
    f"Default: the store's, or {DEFAULT_IMAGE_TEXT_MODEL}."
)
replace = click.option("--replace", is_flag=True, help="Drop the session's other images.")
source = _together(
    click.option("--root", type=PATH, metavar="DIR", help="Where a manifest's paths start. Default: its folder."),
    click.option(
        "--layout",
        metavar="LEVELS",
        help="What each level of sub-folders is, as in site/label: site, label, group or *.",
    ),
    click.option(
        "--threshold",
        type=float,
        metavar="P",
        help="The least confidence of a detection. Default: the detector's usual.",
    ),
)
device = click.option("--device", default="auto", metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")
precision = click.option(
    "--precision",
    default="auto",
    metavar="NAME",
    help="auto, float32, bfloat16, float16, or int8, which a space keeps.",
)
network = _together(
    click.option(
        "--backbone", metavar="NAME", help=f"{', '.join(CATALOGUE)}, or a timm name. Default: {DEFAULT_BACKBONE}."
    ),
    click.option("--weights", type=PATH, help="A local checkpoint for the backbone."),
    click.option("--image-size", type=int, metavar="PX", help="The side of the square that the backbone sees."),
)
backbone = _together(
    network,
    click.option(
        "--fit",
        type=click.Choice(["auto", "crop", "pad"]),
        help="crop shows the backbone the central square, and pad all. auto (the default) pads unless it is square.",
    ),
    click.option(
        "--adapt/--no-adapt", default=None, help="Tune the last block on session 0. Default: if it has labels."
    ),
    click.option(
        "--fixed-camera/--no-fixed-camera",
        default=None,
        help="Whether to find the animal in each frame. Default: where the photos seem to come from fixed cameras.",
    ),
)
embedding = _together(
    click.option("--views", type=int, metavar="N", help="Also cache N augmented views of each image."),
    click.option("--keep-tokens", is_flag=True, help="Keep the last block's input, for methods that train that block."),
    settings,
    device,
    precision,
    scheduler,
)


def session_or_test(session_help: str, test_help: str) -> Callable[[Any], Any]:
    """Return the options --session and --test, which the command receives as one argument, ``session``."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @click.option("--session", type=SESSION, metavar="N", help=session_help)
        @click.option("--test", is_flag=True, help=test_help)
        @wraps(command)
        def with_session(session: int | None, test: bool, **arguments: Any) -> None:
            if test and session is not None:
                raise click.UsageError("Give --session or --test, not both.")
            command(session="test" if test else session, **arguments)

        return with_session

    return decorate


def _with_classes(command: Callable[..., None]) -> Callable[..., None]:
    """Hand the command one argument, ``classes``, in place of the three flags."""

    @wraps(command)
    def with_classes(truth: bool, unlabelled: bool, labelled: bool = False, **arguments: Any) -> None:
        roles = [role for role, is_given in [("label", labelled), ("truth", truth), ("ignore", unlabelled)] if is_given]
        if len(roles) > 1:
            raise click.UsageError("Give only one of --labelled, --truth and --unlabelled.")
        command(classes=roles[0] if roles else None, **arguments)

    return with_classes


session = session_or_test(
    "The batch that these belong to; 0 is the first.", "Add them to the test set, not to a session."
)
classes_of_features = _together(
    click.option("--truth", is_flag=True, help="Keep their classes for fac evaluate alone."),
    click.option("--unlabelled", is_flag=True, help="Ignore their classes."),
    _with_classes,
)
classes = _together(
    click.option("--labelled", is_flag=True, help="Learn from their classes, in any session."), classes_of_features
)
