site_name: bids-sgimme
strict: true
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another host
extra_css: [style.css]
exclude_docs: "*.py\n__pycache__"
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Start: [index.md, Tutorial: tutorial.md, report.md, reading.md, privacy.md, coming-from-r.md]
  - Input: [fmri.md, quality.md, eeg.md, tables.md, diaries.md]
  - Networks: [networks.md, subgroups.md, refined.md, methods.md, models.md]
  - Questions: [comparison.md, longitudinal.md, tasks.md, ergodicity.md, profiles.md, trajectories.md, plan.md]
  - Running: [options.md, outputs.md, cluster.md, containers.md, api.md, nipype.md, reference.md]
  - Validation:
      - Overview: validation.md
      - Each person's network: validation/networks.md
      - Paths, arrows and subgroups: validation/search.md
      - Comparisons: validation/comparison.md
      - Tasks: validation/tasks.md
      - Ergodicity: validation/ergodicity.md
      - Profiles and trajectories: validation/classes.md
      - Planned power: validation/plan.md
      - fMRI: validation/fmri.md
      - EEG: validation/eeg.md
      - Tables and diaries: validation/tables.md
      - Speed and scale: validation/speed.md
      - Commands, faults and systems: validation/running.md
  - Developing: [architecture.md]
