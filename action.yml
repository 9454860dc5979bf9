name: overdub gate
description: Replays recordings against a new build, and fails unless the outputs are the same

inputs:
  recordings:
    description: Paths or patterns of recordings or packs, one on each line
    required: true
  swap:
    description: OLD=NEW, one on each line. OLD is the recorded path, and NEW the new build
    required: true
  options:
    description: More words for `overdub validate`, quoted as in a shell
    default: --timeout 600
  reports:
    description: The directory for overdub.json, overdub.xml and overdub.md
    default: overdub-reports
  summary:
    description: Whether to show overdub.md as the job's summary, true or false
    default: "true"
  wheel:
    description: The path or URL of a wheel. Without one, overdub is built from the action's source
    default: ""
  python:
    description: The Python to install it for, 3.11 or later
    default: python3

outputs:
  verdict:
    description: identical, same-output, different-output or inconclusive; empty after an error
    value: ${{ steps.gate.outputs.verdict }}

runs:
  using: composite
  steps:
    - name: Install overdub
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/install"'
      env:
        OVERDUB_WHEEL: ${{ inputs.wheel }}
        PYTHON: ${{ inputs.python }}
    - name: Replay the recordings
      id: gate
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/gate"'
      env:
        OVERDUB_RECORDINGS: ${{ inputs.recordings }}
        OVERDUB_SWAP: ${{ inputs.swap }}
        OVERDUB_OPTIONS: ${{ inputs.options }}
        OVERDUB_REPORTS: ${{ inputs.reports }}
        OVERDUB_SUMMARY: ${{ inputs.summary }}
