site_name: bayesjax
strict: true
theme: readthedocs
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            show_root_heading: true
            show_source: false
            heading_level: 3
            docstring_options: { warn_missing_types: false }
nav:
  - index.md
  - Tasks:
      - updating.md
      - tables.md
      - answers.md
      - decisions.md
      - fitting.md
      - multivariate.md
      - conditioning.md
      - numpyro.md
      - networks.md
      - saving.md
      - plots.md
      - scale.md
      - extending.md
  - Reference:
      - models.md
      - api.md
      - accuracy.md
      - benchmarks.md
      - matrix.md
      - comparison.md
      - architecture.md
