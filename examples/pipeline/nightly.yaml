# Goes after polyaxonfile.yaml, as a second -f.
version: 1

schedule:
  cron: "0 2 * * *"
  timezone: Europe/Berlin

params:
  day: "{{ schedule.date }}"
