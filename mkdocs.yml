site_name: benchmark
strict: true
use_directory_urls: false
validation:
  anchors: warn
  omitted_files: warn
theme:
  name: material
  font: false  # loads nothing from other hosts
  features: [content.code.copy, navigation.sections]
hooks: [scripts/reference_pages.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            docstring_options: {warn_missing_types: false}
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, tables]
nav:
  - Start:
      - index.md
      - tutorial.md
      - concepts.md
  - Guides:
      - your-data.md
      - monitoring.md
      - your-model.md
      - Other components: extending.md
      - paper.md
      - sweeps.md
      - clusters.md
      - tuning.md
      - report.md
      - mlflow.md
  - Methods and data:
      - datasets.md
      - files.md
      - models.md
      - ensemble.md
      - scoring.md
      - evaluation.md
      - statistics.md
      - protocols.md
      - path.md
  - Results:
      - reproduction.md
      - tsb-ad.md
      - performance.md
  - Reference:
      - api.md
      - config.md
      - commands.md
      - architecture.md
