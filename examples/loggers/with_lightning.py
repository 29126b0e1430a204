"""Lightning with its default logger, which is TensorBoard if that is installed, and a CSV file if not."""

import argparse

import pytorch_lightning as pl
import torch
from sklearn.datasets import load_digits


class Classifier(pl.LightningModule):
    def __init__(self, lr):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(64, 10)

    def training_step(self, batch):
        loss = torch.nn.functional.cross_entropy(self.layer(batch[0]), batch[1])
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch):
        self.log("val_acc", (self.layer(batch[0]).argmax(1) == batch[1]).float().mean())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.hparams.lr)


parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
args = parser.parse_args()

pl.seed_everything(0)
images, labels = load_digits(return_X_y=True)
digits = torch.utils.data.TensorDataset(torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels))
train, validation = (
    torch.utils.data.DataLoader(part, 50) for part in torch.utils.data.random_split(digits, [1500, 297])
)
pl.Trainer(max_epochs=3, log_every_n_steps=5, enable_progress_bar=False).fit(Classifier(args.lr), train, validation)
