import functools
from typing import Any

import numpy as np

import fastmetrics as fm
from benchmarks.cases.pictures import picture_folder
from benchmarks.harness import Case, Job, Rival, bare_product, one_read, scaled
from fastmetrics.primitives.run import spans

TEXTS = 30_000


def embeddings(scale: float) -> tuple[Any, Any]:
    """An R-precision near 0.73. The scale shrinks the images, and not the pool of captions."""
    rng = np.random.default_rng(0)
    texts = rng.standard_normal((TEXTS if scale else 200, 256), np.float32)
    count = scaled(TEXTS, scale, 50)
    return 0.2 * texts[:count] + rng.standard_normal((count, 256), np.float32), texts


def ranking(scale: float) -> Job:
    images, texts = embeddings(scale)
    candidates = fm.rprecision.draw_candidates(len(images), len(texts), true_text=np.arange(len(images)))

    def peers() -> list[Rival]:
        import torch

        queries, pool, listed = map(torch.from_numpy, (images, texts, candidates))

        def batched(size: int) -> Any:
            unit = torch.nn.functional.normalize(pool)
            scores = (
                torch.bmm(queries[rows, None], unit[listed[rows]].transpose(1, 2))[:, 0]
                for rows in spans(len(images), size)
            )
            return torch.cat([block.argmax(1) == 0 for block in scores]).numpy()

        def one_at_a_time() -> Any:
            """The published scripts' steps, given ready text embeddings."""
            hits = []
            for image, own in zip(queries[:, None], listed, strict=True):
                captions = pool[own]
                lengths = image.norm(dim=1, keepdim=True) @ captions.norm(dim=1, keepdim=True).T
                hits.append(bool((image @ captions.T / lengths.clamp(min=1e-8)).argmax() == 0))
            return hits

        rivals = [Rival("torch.bmm", functools.partial(batched, size), tolerance=1e-3) for size in (16, 128, 1024)]
        return [*rivals, Rival("per-image loop", one_at_a_time, tolerance=1e-3)]

    def hits(**how: Any) -> Any:
        return fm.rprecision.from_candidates(images, texts, candidates, **how).hits

    return Job(hits, Rival("reference", lambda: hits(backend="reference")), one_read(texts, texts), peers)


def drawing(scale: float) -> Job:
    images, texts = embeddings(scale)
    some = min(len(images), 2000)

    def draw(count: int, **how: Any) -> Any:
        return fm.rprecision.draw_candidates(count, len(texts), true_text=np.arange(count), **how)

    floor = Rival("ranking them", functools.partial(fm.rprecision.from_candidates, images, texts, draw(len(images))))
    return Job(
        lambda: draw(len(images)),
        Rival("reference", lambda: draw(some, backend="reference"), some / len(images)),
        [floor],
    )


def expectation(scale: float) -> Job:
    images, texts = embeddings(scale)
    some = min(len(images), 300)
    reference = Rival(
        "reference",
        lambda: fm.rprecision.expected(images[:some], texts, true_text=np.arange(some), backend="reference").hits,
        some / len(images),
    )
    true = np.arange(len(images))
    return Job(
        lambda: fm.rprecision.expected(images, texts, true_text=true).hits, reference, bare_product(images, texts, 0.25)
    )


def pipeline(scale: float) -> Job:
    from fastmetrics.encoders.damsm import Damsm
    from fastmetrics.io.images import read_rgb
    from tests import networks

    count, rng, words = scaled(120, scale, 12), np.random.default_rng(0), [f"w{number}" for number in range(5000)]
    folder, captions = picture_folder(count), [" ".join(rng.choice(words, 15)) for _ in range(10 * count)]
    rows = (f"{number // 10:04}.png,{caption}\n" for number, caption in enumerate(captions))
    (folder / "captions.csv").write_text("image,caption\n" + "".join(rows))
    encoder = Damsm(*networks.save_damsm(folder, words)[0], device="cpu")
    pictures = [encoder.prepare_image(read_rgb(path)) for path in (folder / "images").iterdir()]
    tokens = [encoder.prepare_text(caption) for caption in captions]

    def hits(**how: Any) -> Any:
        return fm.rprecision.embed(folder / "images", folder / "captions.csv", encoder).evaluate(**how).hits

    floor = Rival("encoders alone", lambda: [*encoder.encode_images(pictures, None), *encoder.encode_texts(tokens)])
    return Job(hits, Rival("reference", lambda: hits(backend="reference")), [floor])


CASES = [
    Case("rprecision", "R-precision, 30,000 x 100 x 256", ranking, (("torch.bmm", 6), ("per-image loop", 20))),
    Case("rprecision-draw", "Drawing those candidates", drawing, within_floor=1),
    Case(
        "rprecision-expected", "Its expectation, 30,000 x 30,000 x 256", expectation, within_floor=1.5, check_scale=0.2
    ),
    Case(
        "rprecision-damsm", "120 images and 1,200 captions through DAMSM", pipeline, within_floor=1.2, check_scale=None
    ),
]
