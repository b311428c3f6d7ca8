channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      # On Linux, PyPI's torch brings its own CUDA libraries.
      - torch==2.13.0
      - -r requirements.txt
