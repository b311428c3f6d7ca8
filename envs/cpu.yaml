channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pytorch-cpu=2.13.0
  - numpy=1.26.4
  - pip:
      - -r requirements.txt
