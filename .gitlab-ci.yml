default:
  image: condaforge/miniforge3
  before_script:
    - apt-get update && apt-get install -y --no-install-recommends g++ git

ci:
  script: .ci/run $STAGE
  parallel:
    matrix:
      - STAGE: [test, lint, package]
  artifacts:
    when: always
    reports:
      junit: build*/meson-logs/testlog.junit.xml
