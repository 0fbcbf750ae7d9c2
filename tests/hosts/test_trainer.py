import tracemalloc

import numpy as np
import pytest
import torch
from sklearn import metrics

import fastmetrics as fm
from fastmetrics.dropin.transformers import ComputeMetrics

pytestmark = pytest.mark.hosts
CLASSES = 4
BERT = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
WAYS = [{}, {"batch_eval_metrics": True}, {"eval_do_concat_batches": False}]


@pytest.fixture
def evaluate(tmp_path):
    import transformers

    def run(model, samples, compute_metrics, preprocess=None, **settings):
        arguments = transformers.TrainingArguments(
            tmp_path, per_device_eval_batch_size=5, report_to=[], use_cpu=True, disable_tqdm=True, **settings
        )
        hooks = {"compute_metrics": compute_metrics, "preprocess_logits_for_metrics": preprocess}
        values = transformers.Trainer(model, arguments, **hooks).evaluate(samples)
        return {name.removeprefix("eval_"): value for name, value in values.items()}

    return run


def bert(task, **more):
    import transformers

    config = transformers.BertConfig(**BERT, num_labels=CLASSES, initializer_range=1.0, **more)
    return getattr(transformers, f"BertFor{task}Classification")(config)


def segformer():
    import transformers

    blocks = {"num_encoder_blocks": 1, "depths": [1], "sr_ratios": [1], "hidden_sizes": [8], "num_attention_heads": [1]}
    config = transformers.SegformerConfig(**blocks, decoder_hidden_size=8, num_labels=CLASSES, initializer_range=1.0)
    return transformers.SegformerForSemanticSegmentation(config)


def sentences(labels):
    return [{"input_ids": torch.randint(50, (9,)), "labels": each} for each in labels]


def images(count, size=32, void=255):
    labels = torch.randint(CLASSES + 1, (count, size, size))
    return [{"pixel_values": torch.randn(3, size, size), "labels": each.where(each < CLASSES, void)} for each in labels]


def by_scikit_learn(pred, labels):
    return {
        "accuracy": metrics.accuracy_score(labels, pred),
        "mean_iou": metrics.jaccard_score(labels, pred, average="macro"),
        "mean_f1": metrics.f1_score(labels, pred, average="macro"),
    }


def assert_has(ours, wanted):
    names = [name for name in wanted if name in {"accuracy", "mean_iou", "mean_f1", "auc", "log_loss", "micro_f1"}]
    assert names and {name: ours[name] for name in names} == pytest.approx({name: wanted[name] for name in names})


@pytest.mark.parametrize("way", WAYS)
def test_sequences(evaluate, way):
    def plain(prediction):
        logits, labels = prediction
        shares = torch.tensor(logits).double().softmax(1).numpy()
        of_scores = {"auc": metrics.roc_auc_score(labels, shares, multi_class="ovr")}
        return by_scikit_learn(logits.argmax(1), labels) | of_scores | {"log_loss": metrics.log_loss(labels, shares)}

    model, samples = bert("Sequence"), sentences(torch.arange(43) % CLASSES)
    ours = ComputeMetrics(fm.classification.Accumulator(softmax=True))
    wanted = evaluate(model, samples, plain)
    for _ in range(2):  # the second evaluation starts afresh
        assert_has(evaluate(model, samples, ours, **way), wanted)
        assert ours.result.confusion.matrix.sum() == 43


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("preprocess", [None, lambda logits, _: logits[0].argmax(-1)])
def test_tokens(evaluate, way, preprocess):
    def plain(prediction):
        (logits, _), labels = prediction
        return by_scikit_learn(logits.argmax(-1)[labels != -100], labels[labels != -100])

    labels = torch.randint(-1, CLASSES, (23, 9))
    model, samples = bert("Token", output_hidden_states=True), sentences(labels.where(labels >= 0, -100))
    ours = evaluate(model, samples, ComputeMetrics(fm.confusion.Accumulator(CLASSES), True), preprocess, **way)
    assert_has(ours, evaluate(model, samples, plain))
    assert "iou/2" in ours


@pytest.mark.parametrize("way", WAYS[:2])
def test_several_labels_a_sequence(evaluate, way):
    def plain(prediction):
        return {"micro_f1": metrics.f1_score(prediction.label_ids, prediction.predictions > 0, average="micro")}

    model, samples = bert("Sequence"), sentences(torch.randint(2, (23, CLASSES)).float())
    ours = ComputeMetrics(fm.confusion.MultilabelAccumulator(CLASSES), threshold=0)
    assert_has(evaluate(model, samples, ours, **way), evaluate(model, samples, plain))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("family", ["confusion", "segmentation"])
@pytest.mark.parametrize("void", [255, -100])
def test_pixels(evaluate, way, family, void):
    def plain(prediction):
        logits, labels = prediction
        assert logits.shape[-1] < labels.shape[-1]
        resized = torch.nn.functional.interpolate(torch.tensor(logits), labels.shape[-2:], mode="bilinear")
        return by_scikit_learn(resized.argmax(1).numpy()[labels != void], labels[labels != void])

    model, samples = segformer(), images(12, void=void)
    model.config.semantic_loss_ignore_index = void
    options = {"num_classes": CLASSES} if family == "confusion" else {}
    options |= {"ignore_index": 255} if void == 255 else {}
    ours = ComputeMetrics(getattr(fm, family).Accumulator(**options))
    values = evaluate(model, samples, ours, **way)
    assert_has(values if family == "confusion" else ours.result.confusion.flat(), evaluate(model, samples, plain))


def test_memory_does_not_grow_with_the_images_when_batched(evaluate):
    model, some = segformer(), images(5, size=128)

    def peak(copies):
        ours = ComputeMetrics(fm.confusion.Accumulator(CLASSES, ignore_index=255))
        tracemalloc.start()
        evaluate(model, some * copies, ours, batch_eval_metrics=True)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert ours.result.matrix.sum() == copies * sum(np.sum(each["labels"].numpy() != 255) for each in some)
        return peak

    peak(40)  # loads the kernels
    assert peak(40) < peak(4) + 180 * 128 * 128 / 10
