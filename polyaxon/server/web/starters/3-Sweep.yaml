version: 1
kind: group

hptuning:
  concurrency: 2
  # Also: grid_search, tpe, bo, hyperband, asha.
  random_search:
    n_experiments: 8
    metric: {name: loss, optimization: minimize}
  matrix:
    lr: {loguniform: [-6, -2]}  # from e^-6 to e^-2
    momentum: {values: [0.0, 0.5, 0.9]}

run:
  cmd: |
    python3 - <<'END'
    from polyaxon import tracking

    weight = speed = 0.0
    for step in range(50):
        error = weight - 3
        speed = {{ momentum }} * speed - {{ lr }} * 2 * error
        weight += speed
        tracking.log_metrics(step=step, loss=error**2)
    print(f"loss {error**2:.5f}")
    END
