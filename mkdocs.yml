site_name: modelsel
site_description: Model selection by the gradient of the validation error
use_directory_urls: false  # so that the built pages also open from a folder

theme:
  name: material
  font: false  # so that the pages fetch no web fonts
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.sections]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins]
          options:
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false  # attrs writes `__init__`, so its parameters are not in the source
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            show_bases: false  # some are private
            show_root_heading: true
            show_source: false

watch: [modelsel]

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - guides/command-line.md
      - guides/files.md
      - guides/verdict.md
      - guides/estimators.md
      - guides/intervals.md
      - guides/losses.md
      - guides/tables.md
      - guides/additive.md
      - guides/kernels.md
      - guides/saving.md
      - guides/choosing.md
      - guides/searching.md
      - guides/tuning.md
      - guides/lassos.md
      - guides/subsets.md
      - guides/pruning.md
      - guides/pytorch.md
      - guides/curves.md
      - guides/large-problems.md
      - guides/cluster.md
      - guides/comparing.md
      - guides/plugins.md
      - guides/custom-parts.md
      - guides/candidates.md
      - guides/testing.md
  - Explanations:
      - explanation/gradient.md
      - explanation/subsets.md
      - explanation/default-model.md
      - explanation/additive.md
      - explanation/pytorch.md
      - explanation/architecture.md
      - benchmarks.md
      - papers.md
  - Reference:
      - Python API:
          - reference/api/index.md
          - reference/api/estimators.md
          - reference/api/problems.md
          - reference/api/searching.md
          - reference/api/derivatives.md
          - reference/api/pytorch.md
          - reference/api/extending.md
          - reference/api/testing.md
      - reference/strategies.md
      - reference/command-line.md
      - reference/file-format.md
      - reference/compatibility.md
      - reference/glossary.md
