experimentName: nni-starter
searchSpace:
  lr: {_type: loguniform, _value: [0.0001, 0.1]}
  layers: {_type: choice, _value: [2, 4, 8]}
trialConcurrency: 2
maxTrialNumber: 4
tuner:
  name: Random
  classArgs: {optimize_mode: minimize}
trainingService:
  platform: local

# With nni in the image, call nni.get_next_parameter() and nni.report_final_result() instead.
trialCommand: |
  python3 - <<'END'
  import json, os
  from polyaxon import tracking

  params = json.loads(os.environ["POLYAXON_PARAMS"])
  tracking.log_metrics(default=abs(params["lr"] * params["layers"] - 0.05))
  END
