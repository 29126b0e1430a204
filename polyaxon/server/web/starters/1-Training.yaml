version: 1
kind: experiment

# Templates use params by name.
params:
  lr: 0.05
  steps: 60

environment:
  resources:
    cpu: {requests: 100m}
    memory: {requests: 64Mi, limits: 512Mi}

# This script stands in the file. To send a folder of code, use `polyaxon run`.
run:
  cmd: |
    python3 - <<'END'
    import time
    from polyaxon import tracking

    weight = 0.0
    for step in range({{ steps }}):
        error = weight - 3
        weight -= {{ lr }} * 2 * error
        tracking.log_metrics(step=step, loss=error**2)
        print(f"step {step}: loss {error**2:.5f}", flush=True)
        time.sleep(0.2)
    END
