default:
  image: debian:12
  before_script:
    - apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates curl g++ git
    - curl -fsSL https://conda.anaconda.org/conda-forge/linux-64/micromamba-2.9.0-0.tar.bz2 | tar -xj -C /usr/local bin/micromamba

ci:
  script: .ci/run $STAGE
  parallel:
    matrix:
      - STAGE: [test, lint, package]
  artifacts:
    when: always
    reports:
      junit: build*/meson-logs/testlog.junit.xml
