version: 1
kind: pipeline

params:
  lr: 0.1

# To run it every night:
# schedule: {cron: "0 2 * * *", timezone: Europe/Berlin}

# A step runs after those that it refers to, or names in `needs`.
steps:
  prepare:
    cache: true  # the next pipeline reuses it
    run:
      cmd: |
        python3 - <<'END'
        from polyaxon import tracking

        tracking.log_outputs(target=3.0)
        END

  train:
    params:
      lr: "{{ lr }}"
      target: "{{ steps.prepare.outputs.target }}"
    run:
      cmd: |
        python3 - {{ lr }} {{ target }} <<'END'
        import sys
        from polyaxon import tracking

        lr, target = map(float, sys.argv[1:])
        weight = 0.0
        for step in range(50):
            weight -= lr * 2 * (weight - target)
            tracking.log_metrics(step=step, loss=(weight - target) ** 2)
        tracking.log_outputs(weight=weight)
        END

  report:
    when: "{{ steps.train.outputs.loss < 0.01 }}"
    run:
      cmd: echo the weight is {{ steps.train.outputs.weight }}
