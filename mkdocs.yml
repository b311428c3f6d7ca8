site_name: wscrl
strict: true
# Links then name files, so the site opens from a disk with no server.
use_directory_urls: false
hooks: [docs/hooks.py]
watch: [README.md, config, src]

theme:
  name: readthedocs
  highlightjs: false # It would come from another host. Pygments colours the code instead.
  navigation_depth: 2
extra_css: [docs/site.css]

# The hooks lay the site out like the repository, so these paths start at its root.
nav:
  - Overview: README.md
  - Get started:
      - docs/tutorial.md
      - docs/screens.md
      - docs/series.md
      - docs/what-if.md
      - docs/glossary.md
  - Use it:
      - docs/fitting.md
      - docs/running.md
      - docs/cluster.md
      - docs/extending.md
      - docs/comparing.md
  - The science:
      - docs/results.md
      - docs/method.md
      - docs/datasets.md
      - docs/sortability.md
      - docs/benchmarks.md
  - Reference:
      - docs/commands.md
      - docs/configuration.md
      - docs/python.md
      - docs/files.md
      - docs/formats.md
  - The project:
      - docs/development.md
      - CHANGELOG.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_labels: false
            members_order: source
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            docstring_section_style: list
