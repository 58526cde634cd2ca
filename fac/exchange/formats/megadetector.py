"""MegaDetector's own file again, with a classification for each detection that was sorted."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from fac.core.account import Account
from fac.core.errors import FacError
from fac.core.files import atomic_write
from fac.core.text import counted
from fac.core.types import Item
from fac.exchange.shared_paths import PathSpeller
from fac.exchange.table import Result, Written
from fac.sources.formats.megadetector import ANIMAL, DETECTOR_BOX, DETECTOR_MISSED, WHAT, Detection, classify_category
from fac.sources.formats.speciesnet import read_speciesnet_detections
from fac.sources.readers import detect_json_format
from fac.sources.text_files import read_json_as

Json = dict[str, Any]


def write_megadetector(path: Path, results: Sequence[Result]) -> Written:
    """Several files become one, whose paths start at the folder that holds them all."""
    by_detection = _group_by_detection(results)
    sources = list(dict.fromkeys(source for source, *_ in by_detection))
    if not sources:
        raise FacError("these images did not come from a MegaDetector file or SpeciesNet's, so they have no detections")
    files = {source: _read_detections(Path(source)) for source in sources}
    first = files[sources[0]]
    if any(file["detection_categories"] != first["detection_categories"] for file in files.values()):
        raise FacError("these sessions' MegaDetector files number their categories differently; export each by itself")

    names = sorted({_name(result) for by_frame in by_detection.values() for result in by_frame.values()})
    numbers = {name: str(number) for number, name in enumerate(names)}

    def classify(result: Result) -> Json:
        return {"classifications": [[numbers[_name(result)], round(result.confidence, 4)]]}

    by_file = defaultdict(list)
    for key in by_detection:
        by_file[key[:2]].append(key)
    root = os.path.commonpath([Path(source).parent for source in sources])
    images, replaced, unmatched = [], 0, set(by_detection)
    account = Account(classes=names)
    paths = PathSpeller(Path(root) if len(sources) > 1 else path.parent, account)
    for source, file in files.items():
        folder = Path(source).parent.relative_to(root)
        folder = folder if account.find_folder(Path(root)) else Path(account.hide(str(folder)))
        for image in file["images"]:
            for entry in image.setdefault("detections", None) or []:  # a failure must have a null
                detection = msgspec.convert(entry, Detection, strict=False)
                replaced += bool(entry.pop("classifications", None))
                # The format wants "1" and 1.0, where some programs write 1.
                entry["category"], entry["conf"] = str(detection.category), detection.conf
                key = source, image["file"], detection.box
                if result := _choose_result(by_detection.get(key, {}), detection.frame(image["file"])):
                    entry |= classify(result)
                    unmatched.discard(key)
            for key in [key for key in by_file[source, image["file"]] if key in unmatched]:
                result = _choose_result(by_detection[key], "")
                if result and DETECTOR_MISSED in result.item.columns:
                    entry = _restore_detection(result.item, key[2], file["detection_categories"])
                    image["detections"] = [*(image["detections"] or []), entry | classify(result)]
                    unmatched.discard(key)
            image["file"] = paths.spell_path((folder / image["file"]).as_posix() if folder.parts else image["file"])
            images.append(image)
    if unmatched:
        source, name, *_ = min(unmatched)
        raise FacError(f"{source} no longer has a detection of {name} that was sorted; run fac extract on it again")

    made = {"classifier": "fac", "classification_completion_time": f"{datetime.now():%Y-%m-%d %H:%M:%S}"}
    first.pop("classification_category_descriptions", None)
    first["info"] = {"format_version": "1.3"} | first.get("info", {}) | made
    first["info"].pop("classifier_metadata", None)
    first |= {"images": _drop_repeated(images) if len(sources) > 1 else images}
    first |= {"classification_categories": {number: name for name, number in numbers.items()}}
    with atomic_write(path) as temporary:
        temporary.write_bytes(msgspec.json.format(msgspec.json.encode(first), indent=1))
    notes = [f"the classifications that {counted(replaced, 'detection')} had before are left out"] if replaced else []
    if len(sources) > 1:
        notes.append(f"its paths start at {root}")
    return Written([result for result in results if result.item.source in files], notes)


def _group_by_detection(results: Sequence[Result]) -> dict[tuple[str, str, str], dict[str, Result]]:
    """Key the results by a detection's source, file and box, and then by their frame."""
    groups: dict[tuple[str, str, str], dict[str, Result]] = defaultdict(dict)
    for result in results:
        item = result.item
        if "detector_confidence" in item.columns and item.source.lower().endswith(".json"):
            groups[item.source, item.columns["file"], item.columns.get(DETECTOR_BOX, item.box)][item.frame] = result
    return groups


def _restore_detection(item: Item, box: str, categories: Mapping[str, str]) -> Json:
    """Make the entry of a sorted animal that an earlier run of the detector found, and its latest run missed."""
    animals = [number for number, name in categories.items() if classify_category(name) == ANIMAL]
    category = next((number for number in animals if categories[number] == ANIMAL), min(animals, default="1"))
    bbox = [float(number) for number in box.split(",")]
    entry = {"category": category, "conf": float(item.columns["detector_confidence"]), "bbox": bbox}
    return entry | ({"frame_number": int(item.frame)} if item.frame else {})


def _drop_repeated(images: Sequence[Json]) -> list[Json]:
    """Of a photo that several files list, keep the entries that have a name, or else the fullest."""
    by_name = defaultdict(list)
    for image in images:
        by_name[image["file"]].append(image)
    kept = []
    for alike in by_name.values():
        named = [image for image in alike if any("classifications" in entry for entry in image["detections"] or ())]
        kept += named or [max(alike, key=lambda image: len(image["detections"] or ()))]
    return kept


def _choose_result(by_frame: Mapping[str, Result], frame: str) -> Result | None:
    """Before format 1.4 a clip's box has no frame, and was cut from several.

    A person's decision then goes before the surest guess. Junk goes last, since the animal may have left the box.
    """
    if frame:
        return by_frame.get(frame)
    return max(by_frame.values(), key=lambda one: (one.status != "junk", one.is_checked, one.confidence), default=None)


def _read_detections(path: Path) -> Json:
    if not path.is_file():
        raise FacError(f"{path} is gone, and its detections with it; run fac extract on where it is now")
    if detect_json_format(path) == "speciesnet":
        return msgspec.to_builtins(read_speciesnet_detections(path))
    return read_json_as(path, dict[str, Any], WHAT)


def _name(result: Result) -> str:
    return "junk" if result.status == "junk" else result.name
