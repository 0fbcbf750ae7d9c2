"""Checkpoints in the real formats, with random weights, and pictures to feed them."""

import json
import pickle
import string

import numpy as np
from PIL import Image


def inception():
    """torchvision's network, with weights that keep activations of order 1 and batch norms that matter."""
    import torch
    import torchvision

    torch.manual_seed(0)
    network = torchvision.models.Inception3(num_classes=1008, aux_logits=False, init_weights=False).eval()
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
        elif isinstance(module, torch.nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.1)
            module.running_var.uniform_(0.8, 1.2)
            torch.nn.init.normal_(module.bias, 0, 0.1)
    return network.requires_grad_(False)


def save_damsm(folder, words, embedding_rows=None):
    """Returns the three files, and the modules that they were saved from."""
    import torch

    trunk, vocabulary = inception(), ["<end>", *words]
    head = torch.nn.Linear(2048, 256)
    text = torch.nn.ModuleDict(
        {
            "encoder": torch.nn.Embedding(embedding_rows or len(vocabulary), 300),
            "rnn": torch.nn.LSTM(300, 128, batch_first=True, bidirectional=True),
        }
    )
    image_state = {
        name: value
        for name, value in trunk.state_dict().items()
        if not name.startswith("fc") and "num_batches" not in name
    }
    image_state |= head.state_dict(prefix="emb_cnn_code.") | {"emb_features.weight": torch.zeros(256, 768, 1, 1)}
    files = [folder / name for name in ("image_encoder.pth", "text_encoder.pth", "captions.pickle")]
    torch.save(image_state, files[0])
    torch.save(text.state_dict(prefix="module."), files[1], _use_new_zipfile_serialization=False)
    indices = {word: number for number, word in enumerate(vocabulary)}
    files[2].write_bytes(pickle.dumps([[[1]], [[1]], dict(enumerate(vocabulary)), indices], protocol=2))
    trunk.fc = head
    return files, trunk.requires_grad_(False), text.requires_grad_(False)


def save_clip(folder):
    import torch
    import transformers

    folder.mkdir()
    tokens = [
        *string.ascii_lowercase,
        *(f"{letter}</w>" for letter in string.ascii_lowercase),
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    (folder / "vocab.json").write_text(json.dumps({token: number for number, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    size = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = size | {"vocab_size": len(tokens), "bos_token_id": len(tokens) - 2, "eos_token_id": len(tokens) - 1}
    torch.manual_seed(0)
    config = transformers.CLIPConfig(
        text_config=text, vision_config=size | {"image_size": 32, "patch_size": 8}, projection_dim=16
    )
    transformers.CLIPModel(config).save_pretrained(folder)
    pixels = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32})
    transformers.CLIPProcessor(pixels, transformers.CLIPTokenizer.from_pretrained(folder)).save_pretrained(folder)
    return folder


def save_picture(path, rng, size=(8, 8), mode="RGB"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rng.integers(0, 256, (size[1], size[0], 3), np.uint8)).convert(mode).save(path)
