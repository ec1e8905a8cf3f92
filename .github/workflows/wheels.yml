name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist

  # One abi3 wheel a platform serves every Python from 3.11 on. Building from the sdist proves it complete.
  wheel:
    needs: sdist
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v5
        with:
          name: sdist
          path: sdist
      - name: Unpack the sdist
        run: tar -xzf sdist/*.tar.gz -C sdist --strip-components=1
      - uses: PyO3/maturin-action@v1
        with:
          working-directory: sdist
          manylinux: "2_28"
          args: --release --out dist
      - name: Use the wheel in clean environments
        run: |
          python -m pip install scikit-image
          python tests/check_install.py sdist/dist/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: sdist/dist
      - name: Test the wheel
        run: |
          wheels=(sdist/dist/*.whl)
          python -m pip install "pip>=25.1"
          python -m pip install --prefer-binary --group test "${wheels[0]}[dask,heif,parquet,plot,raw]"
          python -m pytest -m "not deep"
      - name: Test the core
        if: ${{ !cancelled() }}
        run: cargo test --locked --profile quick -p knnrs-core
