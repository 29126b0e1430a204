version: 1
kind: group
name: keras

hptuning:
  grid_search:
    metric: {name: validation/epoch_loss, optimization: minimize}
  matrix:
    lr: {values: [0.0001, 0.03]}

build:
  image: tensorflow/tensorflow:2.21.0
  build_steps:
    - pip install --no-cache-dir tensorboard==2.21.0

run:
  cmd: python with_keras.py --lr={{ lr }}
