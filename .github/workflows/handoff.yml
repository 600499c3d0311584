# Uses the action as a project would, on this repository.
name: Handoff
on: workflow_dispatch
permissions:
  contents: write
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --path . --locked
      - uses: ./action
        with:
          key: ${{ secrets.NESTS_KEY }}
          checks: cargo test --workspace
