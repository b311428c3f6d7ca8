channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      # CUDA 12.6: driver 525 or later, and any card from the P100 to the H200.
      - --extra-index-url https://download.pytorch.org/whl/cu126
      - torch==2.13.0+cu126
      - -r requirements.txt
