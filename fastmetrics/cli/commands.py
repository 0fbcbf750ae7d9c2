"""The commands that score files. Each calls one public function, whose keywords are its flags."""

import inspect
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import fastmetrics as fm
from fastmetrics.cli import launch, output
from fastmetrics.cli.flags import command_of
from fastmetrics.cli.text_forms import OF_SEGMENTATION, SEVERAL, TextForm, roles_and_names
from fastmetrics.core.errors import InputError
from fastmetrics.results.report import Printable

CLASS_COLUMNS = {"score_column": TextForm(SEVERAL)}
FILE = TextForm(Path)
METRIC_NAMES = TextForm(str, lambda text: text.lower().replace(",", " ").split(), "NAME,...")
FOLDER = TextForm(Path, metavar="DIR")


def _file(text: str) -> Any:
    return typer.Argument(help=text, show_default=False)


@command_of("reid.from_files")
def reid(
    query: Annotated[Path | None, _file("The queries, or one file with both sides.")] = None,
    gallery: Annotated[Path | None, _file("The gallery.")] = None,
    **keywords: Any,
) -> Printable:
    """CMC, mAP, mINP and MAP@R for re-identification and retrieval.

    An .npz, .pt, .safetensors or .mat file holds features, ids and perhaps cams, under their usual names.

    \b
    Examples:
      fastmetrics reid query.npz gallery.npz --plot cmc.png
      fastmetrics reid query.npz gallery.npz --rerank --exclude-same clothes --plot-worst worst.png
      fastmetrics reid --distances dist.npy --query-ids q.npy --gallery-ids g.npy
      fastmetrics reid pytorch_result.mat --ap trapezoid --no-match zero
    """
    return fm.reid.from_files(query, gallery, **keywords)


@command_of("verification.from_files")
def verify(
    query: Annotated[Path | None, _file("The queries; or one file with both sides; or one set.")] = None,
    gallery: Annotated[Path | None, _file("The gallery.")] = None,
    **keywords: Any,
) -> Printable:
    """TAR at FAR, EER and minDCF, over all pairs or a list of pairs; or open-set identification.

    The files are those of the reid command. The labels of one set count as those of the queries. Lists are read as
    VoxCeleb, Kaldi, ASVspoof, LFW and IJB have them.

    \b
    Examples:
      fastmetrics verify query.npz gallery.npz --far 1e-4 --far 1e-3
      fastmetrics verify items.npz --eer --plot tar.png
      fastmetrics verify --scores scores.txt --pairs trials.txt --p-target 0.05 --plot det.png
      fastmetrics verify embeddings.npz --pairs pairs.txt --folds 10
      fastmetrics verify probes.npz gallery.npz --open-set
    """
    return fm.verification.from_files(query, gallery, **keywords)


@command_of(
    "recsys.from_files",
    without=("columns", "formats"),
    forms=dict.fromkeys(("user_ids", "item_ids", "item_bias", "candidates"), FILE) | {"measures": METRIC_NAMES},
)
def recsys(**keywords: Any) -> Printable:
    """Precision, recall, NDCG, MAP, MRR, hit rate and AUC, over the whole catalogue or sampled negatives.

    Interactions are tables (CSV, TSV, Parquet), TREC, MS MARCO, BEIR, RecBole, MovieLens, LightGCN lists, JSON or
    SciPy .npz. Text may be gzipped.

    \b
    Examples:
      fastmetrics recsys --users U.npy --items V.npy --test test.npz --train train.npz -k 10 -k 20
      fastmetrics recsys --users U.npy --items V.npy --user-ids u.txt --item-ids i.txt --test test.csv
      fastmetrics recsys --run recommendations.csv --test test.csv -k 10
      fastmetrics recsys --run results.txt --test qrels.txt -k 10 --measures bpref,judged
      fastmetrics recsys --users U.npy --items V.npy --test test.csv --train train.csv --negatives 100
    """
    return fm.recsys.from_files(**keywords)


CAPTION_COLUMNS = TextForm(
    SEVERAL, partial(roles_and_names, "caption_columns"), "ROLE=NAME,...", flag="--caption-columns"
)


@command_of("rprecision.from_files", forms={"columns": CAPTION_COLUMNS, "captions": TextForm(Path, metavar="PATH")})
def rprecision(
    embeddings: Annotated[Path | None, _file("One .npz of embeddings, or an .npy of the images'.")] = None,
    texts: Annotated[Path | None, _file("An .npy of the texts' embeddings.")] = None,
    **keywords: Any,
) -> Printable:
    """R-precision for text-to-image models, with its spread and its exact expectation.

    \b
    Examples:
      fastmetrics rprecision embeddings.npz --seed 1
      fastmetrics rprecision --images generated --captions captions.csv --encoder clip
      fastmetrics rprecision --images generated --captions birds/text --encoder damsm \\
          --image-checkpoint image_encoder200.pth --text-checkpoint text_encoder200.pth \\
          --vocabulary captions.pickle
    """
    return fm.rprecision.from_files(embeddings, texts, **keywords)


@command_of("confusion.from_folders", forms={"target": FOLDER, "pred": FOLDER})
def confusion(**keywords: Any) -> Printable:
    """IoU, Dice, precision and recall from two folders of masks.

    Masks pair by their relative path, without the extension. They may be PNG, TIFF, GIF, BMP, .npy or NIfTI files, and
    may be grey, in colour or with a palette.

    \b
    Examples:
      fastmetrics confusion --target labels --pred output --num-classes 19 --ignore-index 255
      fastmetrics confusion --target gtFine/val --pred output --dataset cityscapes
      fastmetrics confusion --target labelsTs --pred output --num-classes 4 --regions dataset.json
      fastmetrics confusion --target gt --pred probabilities --num-classes 2 --threshold 0.5
    """
    return fm.confusion.from_folders(**keywords)


@command_of(
    "segmentation.from_folders",
    without=("per_image",),
    forms={"target": FOLDER, "pred": FOLDER, "metrics": METRIC_NAMES, **OF_SEGMENTATION},
)
def segmentation(**keywords: Any) -> Printable:
    """Dice, HD95, ASSD, NSD and objects, case by case, from two folders of masks.

    It reads all that the confusion command reads. NIfTI volumes bring their own spacing.

    \b
    Examples:
      fastmetrics segmentation --target labelsTs --pred output --per-case cases.csv --plot cases.png
      fastmetrics segmentation --target labelsTs --pred output --regions dataset.json --surface elements
      fastmetrics segmentation --target labels --pred output --classes liver=1+2,tumour=2 --tolerance 5,2
      fastmetrics segmentation --target cells --pred output --metrics objects --objects ids
    """
    return fm.segmentation.from_folders(**keywords)


@command_of("classification.from_table", forms=CLASS_COLUMNS)
def classify(
    table: Annotated[Path, _file("True labels, with predicted labels or scores.")], **keywords: Any
) -> Printable:
    """A classifier's report: each class, the means, MCC, top-k, AUC, calibration and the confusion matrix.

    \b
    Examples:
      fastmetrics classify predictions.csv --plot matrix.png
      fastmetrics classify predictions.csv --score-column p_spam --positive spam --threshold 0.9
      fastmetrics classify predictions.csv --by site --weight-column w --plot-reliability reliability.png
    """
    return fm.classification.from_table(table, **keywords)


@command_of("topk.from_files", forms=CLASS_COLUMNS)
def topk(
    scores: Annotated[Path, _file("A table, or arrays: the scores and perhaps the labels.")],
    target: Annotated[Path | None, _file("The labels, if SCORES has none.")] = None,
    **keywords: Any,
) -> Printable:
    """Top-k accuracy from samples x classes scores.

    \b
    Examples:
      fastmetrics topk logits.npy labels.npy -k 1 -k 5
      fastmetrics topk predictions.csv --target-column label
    """
    return fm.topk.from_files(scores, target, **keywords)


@command_of("roc.from_folders", "roc.from_files", forms=CLASS_COLUMNS | {"ignore_index": TextForm(int)})
def roc(
    file: Annotated[Path | None, _file("A table, or arrays: the scores and perhaps the labels.")] = None,
    labels: Annotated[Path | None, _file("The labels, if FILE has none.")] = None,
    scores: Annotated[
        Path | None, typer.Option(help="A folder of score maps, in place of FILE.", metavar="DIR")
    ] = None,
    target: Annotated[Path | None, typer.Option(help="The folder of their masks.", metavar="DIR")] = None,
    **keywords: Any,
) -> Printable:
    """AUC and average precision: binary, or each class against the rest.

    \b
    Examples:
      fastmetrics roc scores.npy labels.npy --plot roc.png
      fastmetrics roc predictions.csv --target-column clicked --score-column p_click
      fastmetrics roc --scores maps --target masks --valid field_of_view --at-tpr 0.95 --best-f1
      fastmetrics roc --scores maps/bottle --target mvtec/bottle --dataset mvtec --regions
    """
    if scores and target and not file and _takes(fm.roc.from_folders, keywords):
        return fm.roc.from_folders(scores=scores, target=target, **keywords)
    del keywords["team"]
    if file and not scores and not target and _takes(fm.roc.from_files, keywords):
        launch.leave_to_main()
        return fm.roc.from_files(file, labels, **keywords)
    raise InputError("give a FILE of scores, or else the folders `scores` and `target`, each with its own options")


def _takes(function: Callable[..., Any], keywords: dict[str, Any]) -> bool:
    return keywords.keys() <= inspect.signature(function).parameters.keys()


@command_of("fid.from_images", without=("a", "b"))
def fid(
    path1: Annotated[Path, _file("A folder of images, .npy features or .npz statistics.")],
    path2: Annotated[Path, _file("The other set. With --save-stats, the file to write.")],
    save_stats: Annotated[bool, typer.Option("--save-stats", help="Write PATH1's statistics to PATH2.")] = False,
    num_workers: Annotated[int | None, typer.Option(help="pytorch-fid's name for --threads.", metavar="N")] = None,
    **keywords: Any,
) -> Printable | None:
    """The Fréchet Inception Distance. Folders of images need the 'images' extra.

    \b
    Examples:
      fastmetrics fid real_images generated_images
      fastmetrics fid real_images real.npz --save-stats
      fastmetrics fid real.npz generated_images --batch-size 100
    """
    if num_workers is not None:
        keywords.setdefault("threads", max(num_workers, 1))
    if not save_stats:
        return fm.fid.from_images(path1, path2, **keywords)
    stats = fm.fid.stats_of_images(path1, save_stats=path2, **keywords)
    output.say(f"saved the statistics of {len(stats.mean):,} features to {path2}")
    return None


@command_of("generative.from_checkpoints", forms={"metrics": METRIC_NAMES})
def generative(
    real: Annotated[Path, _file("A folder, a .zip or an .npz of images; or their features.")],
    generated: Annotated[list[Path], _file("One generated set, or one for each checkpoint.")],
    **keywords: Any,
) -> Printable:
    """FID, KID, precision, recall, density and coverage, with each image encoded once.

    \b
    Examples:
      fastmetrics generative real_images generated_images
      fastmetrics generative real.zip samples.npz --encoder dinov2 --save-features features
      fastmetrics generative features/real.npz step_100k step_200k --encoder dinov2 --plot steps.png
    """
    return fm.generative.from_checkpoints(real, generated, **keywords)


@command_of()
def info(as_json: Annotated[bool, typer.Option("--json", help="Print it as JSON.")] = False) -> None:
    """The backends, threads and vector instructions in use.

    \b
    Example:
      fastmetrics info
    """
    launch.leave_to_main()
    facts = fm.info()
    print(json.dumps(facts) if as_json else "\n".join(f"{name:<21}{value}" for name, value in facts.items()))
