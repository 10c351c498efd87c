site_name: bids-sgimme
strict: true
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another host
exclude_docs: "*.py\n__pycache__"
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - tutorial.md
  - report.md
  - reading.md
  - privacy.md
  - Input: [fmri.md, quality.md, eeg.md, tables.md, diaries.md]
  - Networks: [networks.md, subgroups.md, refined.md, methods.md, models.md]
  - Questions: [comparison.md, longitudinal.md, tasks.md, ergodicity.md, profiles.md, trajectories.md, plan.md]
  - Validation:
      - validation.md
      - validation/networks.md
      - validation/search.md
      - validation/comparison.md
      - validation/tasks.md
      - validation/ergodicity.md
      - validation/classes.md
      - validation/plan.md
      - validation/fmri.md
      - validation/eeg.md
      - validation/tables.md
      - validation/speed.md
      - validation/running.md
  - Running: [options.md, outputs.md, cluster.md, containers.md, coming-from-r.md, api.md, nipype.md, reference.md]
  - Developing: [architecture.md]
