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
      - guides/estimators.md
      - guides/comparing.md
      - guides/tables.md
      - guides/text.md
      - guides/losses.md
      - guides/distributions.md
      - guides/survival.md
      - guides/intervals.md
      - guides/forecasting.md
      - guides/additive.md
      - guides/mixed.md
      - guides/searching.md
      - guides/selection.md
      - guides/many-targets.md
      - guides/nonlinear.md
      - guides/pytorch.md
      - guides/large-problems.md
      - guides/plugins.md
      - guides/custom-parts.md
      - guides/testing.md
  - Explanations:
      - explanation/methods.md
      - explanation/default-model.md
      - explanation/architecture.md
      - benchmarks.md
      - papers.md
  - Reference:
      - Python API:
          - reference/api/index.md
          - reference/api/estimators.md
          - reference/api/searching.md
          - reference/api/pytorch.md
          - reference/api/extending.md
      - reference/strategies.md
      - reference/command-line.md
      - reference/file-format.md
      - reference/compatibility.md
