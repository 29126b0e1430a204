version: 1.1
kind: operation
pathRef: ./component.yaml
params:
  epochs: 20
matrix:
  kind: grid
  concurrency: 2
  params:
    hidden: {kind: choice, value: [1, 8]}
