"""The classes, labels and colours of well-known segmentation sets."""

from pathlib import Path
from typing import NamedTuple

from fastmetrics.io.masks.folders import Folder
from fastmetrics.io.masks.lookups import VOID, colour_key
from fastmetrics.io.masks.options import DatasetName

Colour = tuple[int, int, int]


class Dataset(NamedTuple):
    names: list[str]
    void: int | None
    labels: dict[int, int] | None
    """The class of each label id, if its masks do not hold the classes."""
    colours: dict[int, int] | None
    target_suffix: str = ""
    image_name: str | None = ".*"
    """A pattern for the part of a stem that a target, its prediction and its photo share. None is its path."""
    skipped_folders: tuple[str, ...] = ()
    normal: str | None = None
    """A pattern for the names of the images that have no mask, since they are all background."""
    has_stray_colours: bool = False

    @property
    def has_background(self) -> bool:
        """Whether the class 0 is one."""
        return self.names[:1] in ([], ["background"], ["normal"])

    def folder(self, path: Path, suffix: str) -> Folder:
        return Folder(path, suffix, self.image_name, self.skipped_folders)


NO_DATASET = Dataset([], 255, None, None, image_name=None)


def _by_colour(classes: list[list[Colour]], void: list[Colour]) -> dict[int, int]:
    numbered = [*enumerate(classes), (VOID, void)]
    return {colour_key(*colour): number for number, colours in numbered for colour in colours}


def _voc_colour(label: int) -> Colour:
    """The label's bits are dealt to red, green and blue in turn, from their top bits down."""
    red, green, blue = (sum((label >> (3 * turn + own) & 1) << (7 - turn) for turn in range(3)) for own in range(3))
    return red, green, blue


_CITYSCAPES: dict[str, tuple[int, Colour]] = {
    "road": (7, (128, 64, 128)),
    "sidewalk": (8, (244, 35, 232)),
    "building": (11, (70, 70, 70)),
    "wall": (12, (102, 102, 156)),
    "fence": (13, (190, 153, 153)),
    "pole": (17, (153, 153, 153)),
    "traffic light": (19, (250, 170, 30)),
    "traffic sign": (20, (220, 220, 0)),
    "vegetation": (21, (107, 142, 35)),
    "terrain": (22, (152, 251, 152)),
    "sky": (23, (70, 130, 180)),
    "person": (24, (220, 20, 60)),
    "rider": (25, (255, 0, 0)),
    "car": (26, (0, 0, 142)),
    "truck": (27, (0, 0, 70)),
    "bus": (28, (0, 60, 100)),
    "train": (31, (0, 80, 100)),
    "motorcycle": (32, (0, 0, 230)),
    "bicycle": (33, (119, 11, 32)),
}
_CITYSCAPES_IDS = 34

_CAMVID: dict[str, list[Colour]] = {
    "sky": [(128, 128, 128)],
    "building": [(128, 0, 0), (0, 128, 64), (64, 192, 0), (64, 0, 64), (192, 0, 128)],
    "pole": [(192, 192, 128), (0, 0, 64)],
    "road": [(128, 64, 128), (128, 0, 192), (192, 0, 64)],
    "pavement": [(0, 0, 192), (64, 192, 128), (128, 128, 192), (60, 40, 222)],
    "tree": [(128, 128, 0), (192, 192, 0)],
    "sign": [(192, 128, 128), (128, 128, 64), (0, 64, 64)],
    "fence": [(64, 64, 128)],
    "car": [(64, 0, 128), (64, 128, 192), (192, 128, 192), (192, 64, 128), (128, 64, 64)],
    "pedestrian": [(64, 64, 0), (192, 128, 64), (64, 0, 192), (64, 128, 64)],
    "bicyclist": [(0, 128, 192), (192, 0, 192)],
}
"""The colours of its 32 labels, in SegNet's 11 groups; and the colour in which SegNet draws pavement."""

_VOC = [
    "background",
    "aeroplane",
    "bicycle",
    "bird",
    "boat",
    "bottle",
    "bus",
    "car",
    "cat",
    "chair",
    "cow",
    "diningtable",
    "dog",
    "horse",
    "motorbike",
    "person",
    "pottedplant",
    "sheep",
    "sofa",
    "train",
    "tvmonitor",
]

_ADE20K = [
    "wall",
    "building",
    "sky",
    "floor",
    "tree",
    "ceiling",
    "road",
    "bed",
    "windowpane",
    "grass",
    "cabinet",
    "sidewalk",
    "person",
    "earth",
    "door",
    "table",
    "mountain",
    "plant",
    "curtain",
    "chair",
    "car",
    "water",
    "painting",
    "sofa",
    "shelf",
    "house",
    "sea",
    "mirror",
    "rug",
    "field",
    "armchair",
    "seat",
    "fence",
    "desk",
    "rock",
    "wardrobe",
    "lamp",
    "bathtub",
    "railing",
    "cushion",
    "base",
    "box",
    "column",
    "signboard",
    "chest of drawers",
    "counter",
    "sand",
    "sink",
    "skyscraper",
    "fireplace",
    "refrigerator",
    "grandstand",
    "path",
    "stairs",
    "runway",
    "case",
    "pool table",
    "pillow",
    "screen door",
    "stairway",
    "river",
    "bridge",
    "bookcase",
    "blind",
    "coffee table",
    "toilet",
    "flower",
    "book",
    "hill",
    "bench",
    "countertop",
    "stove",
    "palm",
    "kitchen island",
    "computer",
    "swivel chair",
    "boat",
    "bar",
    "arcade machine",
    "hovel",
    "bus",
    "towel",
    "light",
    "truck",
    "tower",
    "chandelier",
    "awning",
    "streetlight",
    "booth",
    "television receiver",
    "airplane",
    "dirt track",
    "apparel",
    "pole",
    "land",
    "bannister",
    "escalator",
    "ottoman",
    "bottle",
    "buffet",
    "poster",
    "stage",
    "van",
    "ship",
    "fountain",
    "conveyer belt",
    "canopy",
    "washer",
    "plaything",
    "swimming pool",
    "stool",
    "barrel",
    "basket",
    "waterfall",
    "tent",
    "bag",
    "minibike",
    "cradle",
    "oven",
    "ball",
    "food",
    "step",
    "tank",
    "trade name",
    "microwave",
    "pot",
    "animal",
    "bicycle",
    "lake",
    "dishwasher",
    "screen",
    "blanket",
    "sculpture",
    "hood",
    "sconce",
    "vase",
    "traffic light",
    "tray",
    "ashcan",
    "fan",
    "pier",
    "crt screen",
    "plate",
    "monitor",
    "bulletin board",
    "shower",
    "radiator",
    "glass",
    "clock",
    "flag",
]

DATASETS: dict[DatasetName, Dataset] = {
    "cityscapes": Dataset(
        list(_CITYSCAPES),
        void=255,
        labels=dict.fromkeys(range(_CITYSCAPES_IDS), VOID)
        | {own[0]: at for at, own in enumerate(_CITYSCAPES.values())},
        # No target is read by colour: the void "polegroup" has that of "pole".
        colours=_by_colour([[colour] for _, colour in _CITYSCAPES.values()], []),
        target_suffix="_gtFine_labelIds",
        image_name=r"[a-z-]+_[0-9]{6}_[0-9]{6}",
    ),
    "voc": Dataset(_VOC, 255, None, _by_colour([[_voc_colour(label)] for label in range(21)], [_voc_colour(255)])),
    "ade20k": Dataset(_ADE20K, 255, {0: VOID} | {label + 1: label for label in range(150)}, None),
    "camvid": Dataset(
        list(_CAMVID),
        11,
        None,
        _by_colour(list(_CAMVID.values()), [(0, 0, 0)]),
        image_name=".*?(?=_L$|$)",
        has_stray_colours=True,
    ),
    "mvtec": Dataset(
        ["normal", "anomalous"],
        None,
        None,
        None,
        target_suffix="_mask",
        image_name=None,
        skipped_folders=("ground_truth", "test"),
        normal="(.*/)?good/[^/]*",
    ),
}
