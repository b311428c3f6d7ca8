channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  # Blender's and MuJoCo's system libraries, with Mesa's software renderer.
  - libegl
  - libgl
  - libopengl
  - libxkbcommon
  - mesalib
  - xorg-libice
  - xorg-libsm
  - xorg-libx11
  - xorg-libxext
  - xorg-libxfixes
  - xorg-libxi
  - xorg-libxrender
  - pip:
      # On Linux, PyPI's torch brings its own CUDA libraries.
      - torch==2.13.0
      - -r requirements.txt
