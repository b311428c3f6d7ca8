channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pytorch-cpu=2.13.0
  - numpy=1.26.4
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
      - -r requirements.txt
