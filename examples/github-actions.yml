# Runs plan.yaml with nobody watching, and opens a pull request for what passed. Copy it to .github/workflows/.
name: orch
on: workflow_dispatch

permissions: {}

env:
  BRANCH: agents/run-${{ github.run_id }}-${{ github.run_attempt }}

jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    outputs:
      landed: ${{ steps.pack.outputs.landed }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false # workers can read .git
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.ORCH_REPOSITORY }} # your copy of orch's source
          path: .orch-source
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: .orch-source/go.mod
          cache: false
      - name: Install orch and the agent # add what your own set-up needs
        run: |
          go -C .orch-source install ./cmd/orch
          rm -rf .orch-source
          npm install --global @anthropic-ai/claude-code
          git config --global user.name 'github-actions[bot]'
          git config --global user.email '41898282+github-actions[bot]@users.noreply.github.com'
      - name: Run the plan
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        # With exec, the signal that cancels the job reaches orch.
        run: exec orch run plan.yaml --target "$BRANCH" --unattended --deadline 50m --out "$RUNNER_TEMP/orch"
      - name: See whether work landed
        id: pack
        if: always()
        run: |
          if [ -e "$RUNNER_TEMP/orch/landed.bundle" ]; then
            echo landed=true >> "$GITHUB_OUTPUT"
          fi
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: orch
          path: ${{ runner.temp }}/orch

  # The token that can write is in a job of its own, where no agent runs.
  pull-request:
    needs: run
    if: ${{ !cancelled() && needs.run.outputs.landed }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: orch
          path: ${{ runner.temp }}/orch
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          out=$RUNNER_TEMP/orch
          git fetch "$out/landed.bundle" "$BRANCH:$BRANCH"
          git push origin "$BRANCH"
          title=$(jq -r '.run.objective // ""' "$out/status.json")
          gh pr create --base "$GITHUB_REF_NAME" --head "$BRANCH" --title "${title:-$BRANCH}" --body-file "$out/description.md"
