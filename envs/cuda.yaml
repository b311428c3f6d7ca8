channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      # On Linux, PyPI's torch brings CUDA 13: driver 580 or later, and no V100 or P100.
      - torch==2.13.0
      - -r requirements.txt
