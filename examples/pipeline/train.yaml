version: 1
kind: group
framework: pytorch

params:
  data: data

hptuning:
  concurrency: 1
  grid_search:
    metric: {name: accuracy, optimization: maximize}
  matrix:
    lr: {values: [0.0001, 0.5, 0.005]}

environment:
  resources: &resources
    cpu: {requests: 200m}
    memory: {requests: 512Mi}
  replicas:
    n_workers: 1
    default_worker:
      resources: *resources

run:
  cmd: python train.py --data {{ data }} --lr {{ lr }}
