# For prek or pre-commit. The hooks use the tools of the `lint` extra, as CI does.
repos:
  - repo: local
    hooks:
      - { id: ruff-check, name: ruff check, entry: ruff check --fix, language: system, types_or: [python, jupyter] }
      - { id: ruff-format, name: ruff format, entry: ruff format, language: system, types_or: [python, jupyter] }
      - { id: mypy, name: mypy, entry: mypy, language: system, files: ^src/, pass_filenames: false }
