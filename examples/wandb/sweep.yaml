name: digits
program: train.py
method: bayes
run_cap: 12

metric:
  name: val.accuracy
  goal: maximize

early_terminate:
  type: hyperband
  min_iter: 5

parameters:
  epochs:
    value: 15
  layers:
    values: [[32], [64], [64, 32]]
  optimizer:
    parameters:
      lr:
        distribution: log_uniform_values
        min: 1e-4
        max: 1e-1
      batch_size:
        distribution: q_log_uniform_values
        min: 32
        max: 256
        q: 16

command:
  - ${env}
  - ${interpreter}
  - ${program}
