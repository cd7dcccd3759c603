name: mcpx
description: Install mcpx, and run an untrusted script that calls MCP tools in a container with no network
inputs:
  script:
    description: The script's file. Without one, mcpx is only installed, and put on PATH
  args:
    description: The script's arguments, one on each line
  config:
    description: The config file. Without one the script has no tools, whatever the checkout holds
  policy:
    description: A policy file
  policy-vars:
    description: Variables for the policy's conditions, one K=V on each line
  fail-on-denied:
    description: Whether a denied call fails the step even if the script caught it, true or false
    default: "true"
outputs:
  result:
    description: The script's value, as JSON. It is the script's own text, so never put it in a command
    value: ${{ steps.run.outputs.result }}
  exit-code:
    description: The exit code of mcpx run
    value: ${{ steps.run.outputs.exit-code }}
  evidence:
    description: A directory with the script, the policy in force, the result and the audit records
    value: ${{ steps.run.outputs.evidence }}
runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/install.sh"'
    # Inputs go through variables, so that no shell ever reads one as code.
    - id: run
      if: inputs.script != ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/run.sh"'
      env:
        INPUT_SCRIPT: ${{ inputs.script }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_POLICY_VARS: ${{ inputs.policy-vars }}
        INPUT_FAIL_ON_DENIED: ${{ inputs.fail-on-denied }}
