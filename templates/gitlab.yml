# A GitLab job that replays recordings against a new build, and fails unless the outputs are the
# same. Include this file and extend .overdub, as docs/ci.md shows.
.overdub:
  image: python:3.11-slim
  variables:
    OVERDUB_OPTIONS: --timeout 600
    OVERDUB_REPORTS: overdub-reports
  script:
    # A replay's scratch layer cannot lie on the container's own overlayfs. This is a volume.
    - scratch=$(mktemp -d "$CI_BUILDS_DIR/overdub.XXXXXX")
    - trap 'rm -rf "$scratch"' EXIT
    - python3 -m venv "$scratch/venv"
    - '"$scratch/venv/bin/pip" install --quiet "${OVERDUB_WHEEL:?must be the path or URL of a wheel}"'
    - TMPDIR=$scratch "$scratch/venv/bin/python" -P -m overdub.tools.gate
  artifacts:
    when: always
    access: developer
    paths:
      - $OVERDUB_REPORTS
    reports:
      junit: $OVERDUB_REPORTS/overdub.xml
