"""Trains a line for 2 epochs of 6 steps. With `callback`, it adds tuiwatch's."""

import sys
import time

import lightning
import torch
from lightning.pytorch.loggers import CSVLogger


class Line(lightning.LightningModule):
    def __init__(self, lr=0.05):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(4, 1)

    def loss(self, batch):
        time.sleep(0.03)
        return torch.nn.functional.mse_loss(self.layer(batch), batch.sum(1, keepdim=True))

    def training_step(self, batch):
        self.log("train_loss", loss := self.loss(batch), prog_bar=True)
        return loss

    def validation_step(self, batch):
        self.log("val_loss", self.loss(batch), prog_bar=True)

    def test_step(self, batch):
        self.log("test_loss", self.loss(batch))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.hparams.lr)


callbacks = []
if "callback" in sys.argv:
    from tuiwatch.integrations import LightningCallback

    callbacks.append(LightningCallback())
torch.manual_seed(0)
loaders = [torch.utils.data.DataLoader(torch.randn(size, 4), 8) for size in (48, 40)]
trainer = lightning.Trainer(
    max_epochs=2, log_every_n_steps=2, logger=CSVLogger("out"), callbacks=callbacks
)
model = Line()
trainer.fit(model, *loaders)
trainer.test(model, loaders[1])
