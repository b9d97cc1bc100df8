# The hooks run the tools of the development environment, so that their versions are those of CI.
repos:
  - repo: local
    hooks:
      - {id: ruff-check, name: ruff check, entry: ruff check --fix, language: system, types: [python]}
      - {id: ruff-format, name: ruff format, entry: ruff format, language: system, types: [python]}
      - {id: lint-imports, name: import order, entry: lint-imports, language: system, types: [python], pass_filenames: false}
      - {id: mypy, name: mypy, entry: mypy, language: system, files: ^benchmark/, pass_filenames: false}
