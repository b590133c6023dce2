PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/installed

demo: .venv/installed
	$(BIN)/mmseg-see demo

test: .venv/installed-dev
	$(BIN)/python -m pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# MMCV asks for the desktop build of OpenCV, which servers lack the libraries for.
.venv/installed: pyproject.toml requirements/stack.txt requirements/plugin.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e '.[onnx]'
	$(BIN)/python -c 'import cv2' || $(BIN)/pip install --force-reinstall --no-deps opencv-python-headless
	touch $@

# PySODMetrics is only the tests' oracle; its pins would replace numpy and OpenCV.
.venv/installed-dev: .venv/installed requirements/tests.txt requirements/lint.txt
	$(BIN)/pip install -r requirements/tests.txt -r requirements/lint.txt
	$(BIN)/pip install --no-deps pysodmetrics==1.6.2
	touch $@
