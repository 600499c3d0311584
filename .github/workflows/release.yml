# Builds and tries the packages on each platform. A tag also publishes them, once someone approves
# the `release` environment. PyPI and npm must trust this workflow as a publisher.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64, runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin }
          - { platform: darwin-x64, runner: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup default 1.95 && rustup target add ${{ matrix.target }}
      - run: pip install maturin==1.17.3 ziglang==0.15.2
      - run: cargo test --workspace --locked
      - run: python packaging/build.py ${{ matrix.platform }}
      - run: packaging/try.sh ${{ matrix.platform }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: target/packages/nests-*
  windows:
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v4
      - run: cargo check --workspace --locked
  publish:
    if: github.ref_type == 'tag'
    needs: [build, windows]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
          path: packages
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: Archives
        working-directory: packages
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          test -f "nests-${GITHUB_REF_NAME#v}.tgz"
          sha256sum nests-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag nests-* SHA256SUMS
      - name: npm, with the platforms before the package that names them
        run: |
          for package in ./packages/nests-{linux,darwin}-*.tgz ./packages/nests-[0-9]*.tgz; do
            npm publish "$package"
          done
      - run: mkdir dist && cp packages/*.whl dist
      - uses: pypa/gh-action-pypi-publish@release/v1
