# How the Snakemake workflow catalogue presents this workflow.
usage:
  mandatory-flags:
    desc: The rules import the package wscrl, so install it beside Snakemake first, as `make env` does.
    flags: ""
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
