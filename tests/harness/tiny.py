"""Tokenizers with the panel's kinds of marker, and a two-layer model trained to write think tags.

`python -m tests.harness.tiny DIR` saves the model, to try on another engine.
"""

import random
import sys

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from thinkcost.harness.parsing.traces import MARKERS

THOUGHTS = ["hmm", "well", "maybe", "wait", "so", "then", "perhaps", "but"]
_TURNS = "<s>{% for m in messages %}<|user|>{{ m.content }}{% endfor %}<|assistant|>"
TEMPLATES = {
    "plain": _TURNS,
    "opened": _TURNS + "{{ '<think>\n' }}",
    "switched": _TURNS + "{{ '<think></think>' if enable_thinking is false else '' }}",
    "harmony": (
        "<|start|>system<|message|>Current date: {{ strftime_now('%Y-%m-%d') }} "
        "Reasoning: {{ reasoning_effort | default('medium') }}<|end|>"
        "<|start|>user<|message|>{{ messages[0].content }}<|end|><|start|>assistant"
    ),
}
_CORPUS = [
    " " + " ".join(THOUGHTS) + " word Answer: A Answer: B analysis final commentary assistant",
    "Story begins very early. Story ends late. Apples explain story. Berries explain story.",
]


def make_tokenizer(template="plain", *, markers=True, corpus=()):
    """Byte-level, like the panel's. It adds a BOS by itself, and its markers are special tokens."""
    from transformers import PreTrainedTokenizerFast

    special = ["<s>", "</s>", "<|user|>", "<|assistant|>"]
    special += [*MARKERS["think"], *MARKERS["harmony"]] if markers else []
    inner = Tokenizer(models.BPE())
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    inner.train_from_iterator([*_CORPUS, *corpus], trainer)
    inner.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    return PreTrainedTokenizerFast(
        tokenizer_object=inner, bos_token="<s>", eos_token="</s>", chat_template=TEMPLATES[template]
    )


def train(folder, prompts):
    """It learns to think for a while, with some chance of ending at each word, and to answer."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    chance = random.Random(0)
    tokenizer = make_tokenizer("switched", corpus=prompts)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=1024,
        bos_token_id=0,
        eos_token_id=1,
    )
    network = LlamaForCausalLM(config)
    optimizer = torch.optim.AdamW(network.parameters(), lr=5e-3)

    def example():
        words = THOUGHTS[:4]
        while chance.random() < 0.3:
            words = [*words, *chance.sample(THOUGHTS[4:6], 2), THOUGHTS[3]]
        if chance.random() < 0.3:  # so that it knows to answer wherever its trace is closed
            words = words[: chance.randrange(len(words))]
        reply = "".join(["<think>", *(f" {word}" for word in words), "</think>\n\nAnswer: "])
        reply += f"{chance.choice('AB')}</s>"
        asked = tokenizer.encode(f"<|user|>{chance.choice(prompts)}<|assistant|>")
        written = tokenizer.encode(reply, add_special_tokens=False)
        return torch.tensor(asked + written), torch.tensor([-100] * len(asked) + written)

    for _ in range(120):
        ids, labels = zip(*(example() for _ in range(4)), strict=True)
        pad = torch.nn.utils.rnn.pad_sequence
        network(pad(ids, True, 1), labels=pad(labels, True, -100)).loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
    # A default of the model's own, which no back end may pick up.
    network.generation_config.update(do_sample=True, top_k=1)
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def train_on_filler(folder, scratch):
    from studydb.design import wording
    from tests.support.studies import filler_items, new_study

    with new_study(scratch, blocks=1, block_size=2) as study:
        train(folder, [wording.prompt(study.wording, item) for item in filler_items(20)])


if __name__ == "__main__":
    import tempfile
    from pathlib import Path

    with tempfile.TemporaryDirectory() as temporary:
        train_on_filler(sys.argv[1], Path(temporary) / "study")
