"""Trains a tiny BERT for 12 steps. With `callback`, it adds tuiwatch's."""

import sys

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

callbacks = []
if "callback" in sys.argv:
    from tuiwatch.integrations import TransformersCallback

    callbacks.append(TransformersCallback())
torch.manual_seed(0)
rows = [{"input_ids": ids, "labels": int(ids[0] % 2)} for ids in torch.randint(20, (48, 6))]
config = BertConfig(vocab_size=20, hidden_size=8, num_hidden_layers=1, num_attention_heads=1)
arguments = TrainingArguments(
    "out",
    num_train_epochs=2,
    logging_steps=2,
    eval_strategy="epoch",
    save_strategy="no",
    report_to=[],
)
model = BertForSequenceClassification(config)
trainer = Trainer(model, arguments, train_dataset=rows, eval_dataset=rows[:40], callbacks=callbacks)
trainer.log_metrics("train", trainer.train().metrics)
trainer.log_metrics("eval", trainer.evaluate())
trainer.save_state()
