# An NNI config as NNI 2.5 and later write it: polyaxon run -f config.yml --follow
experimentName: line fit
searchSpaceFile: search_space.json
trialConcurrency: 2
maxTrialNumber: 8
maxExperimentDuration: 10m
tuner:
  name: TPE
  classArgs:
    optimize_mode: minimize
    tpe_args: {n_startup_jobs: 4}
assessor:
  name: Medianstop
  classArgs: {optimize_mode: minimize, start_step: 5}
trainingService:
  platform: frameworkcontroller
  taskRoles:
    - name: feeder
      command: python3 feeder.py
      dockerImage: python:3.11-slim
      taskNumber: 1
      gpuNumber: 0
      cpuNumber: 0  # no limit
      memorySize: 128mb
      frameworkAttemptCompletionPolicy: {minFailedTaskCount: 1, minSucceedTaskCount: -1}
    - name: worker  # in msranni/nni:latest
      command: python3 trial.py
      taskNumber: 1
      gpuNumber: 0
      cpuNumber: 0
      memorySize: 512mb
      frameworkAttemptCompletionPolicy: {minFailedTaskCount: 1, minSucceedTaskCount: 1}
  # On a cluster: polyaxon catalogue add volume nni --pvc CLAIM --mount-path /tmp/mount --all-projects
  storage:
    storageType: pvc
    path: /tmp/mount
