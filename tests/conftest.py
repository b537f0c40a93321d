import string

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# The test models are tiny, and more threads only wait for each other.
torch.set_num_threads(1)


@pytest.fixture
def tiny_bert(tmp_path):
    """Saves a real architecture, with random weights and a vocabulary of single characters."""
    from transformers import BertConfig, BertModel, BertTokenizer

    def save(max_length=512, positions=512, dtype=torch.float32, depth=1, seed=0):
        characters = string.ascii_letters + string.digits + "."
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
        pieces += [f"##{character}" for character in characters]
        vocab = {piece: number for number, piece in enumerate(pieces)}
        limit = {"model_max_length": max_length} if max_length else {}
        path = tmp_path / "bert"
        BertTokenizer(vocab=vocab, do_lower_case=False, **limit).save_pretrained(path)
        config = BertConfig(
            vocab_size=len(pieces),
            num_hidden_layers=depth,
            max_position_embeddings=positions,
            **{"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2},
            **{"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0},
        )
        torch.manual_seed(seed)
        BertModel(config).to(dtype).save_pretrained(path)
        return path

    return save
