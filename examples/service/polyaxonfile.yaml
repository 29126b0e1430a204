# A web program behind the proxy: `polyaxon service -f examples/service/polyaxonfile.yaml` prints a link into it.
version: 1
kind: service
name: labelling
termination:
  idle_timeout: 1h
run:
  cmd: python app.py
