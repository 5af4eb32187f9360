GRADLE ?= gradle/run --console=plain
JAVA ?= $(if $(JAVA_HOME),$(JAVA_HOME)/bin/java,java)
PYTHON ?= python3
# Which benchmarks `make bench` runs; empty is all. See docs/performance.md.
BENCH ?=

# In the jar's profile, so that nothing is compiled twice.
RUST_TESTS := cargo test --locked --release
VENV := .tools/venv
PYSPARK := .tools/pyspark
C_SOURCES := $(wildcard native/cuda/kernels/*.cu* java/bench/src/main/c/*.c tests/src/test/c/*.c)

.PHONY: jar demo test test-jar test-python bench bench-jar kernels lint-scripts format clean

jar:
	$(GRADLE) :core:jar

demo: jar
	$(JAVA) -Xmx2g -cp build/firesteel.jar examples/Demo.java

test:
	cargo fmt --check
	cargo clippy --locked --release --all-targets -- --deny warnings
	$(RUST_TESTS)
	$(GRADLE) check

test-jar:
	$(GRADLE) :tests:standaloneJar :tests:sparkSuiteJar

bench: bench-jar
	$(GRADLE) :bench:sparkHome
	SPARK_HOME=$(abspath build/spark) $(JAVA) -Xmx12g @gradle/spark.options -Dpython=$(PYTHON) \
	  -cp '$(abspath build/firesteel-bench.jar):$(abspath build/spark/jars)/*' \
	  dev.firesteel.bench.Benchmarks $(BENCH)

bench-jar:
	$(GRADLE) :bench:standaloneJar

# The targets below need Python, to fetch their tools from PyPI.

kernels: $(VENV)/installed
	FIRESTEEL_CUDA_LIBRARY_PATH=$$(echo $(abspath $(VENV))/lib/python3*/site-packages/nvidia/cu13/lib) \
	  $(RUST_TESTS) -- --ignored kernels:: compile::

lint-scripts: $(VENV)/installed
	$(VENV)/bin/ruff check java/bench python
	$(VENV)/bin/ruff format --check java/bench python
	$(VENV)/bin/mypy --config-file java/bench/mypy.ini java/bench/src/main/python
	$(VENV)/bin/clang-format --dry-run --Werror $(C_SOURCES)
	$(VENV)/bin/shellcheck .ci/run gradle/run

test-python: jar $(VENV)/installed $(PYSPARK)/installed
	FIRESTEEL_JAR=$(abspath build/firesteel.jar) $(PYSPARK)/bin/pip install --quiet --force-reinstall ./python
	cd python && $(abspath $(VENV))/bin/mypy --python-executable $(abspath $(PYSPARK))/bin/python
	$(PYSPARK)/bin/pytest -p no:cacheprovider python/tests

$(PYSPARK)/installed: python/tests/requirements.txt
	$(PYTHON) -m venv $(PYSPARK)
	$(PYSPARK)/bin/pip install --quiet --no-compile --requirement $<
	touch $@

$(VENV)/installed: .ci/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@

format:
	cargo fmt
	$(GRADLE) format

clean:
	cargo clean
	rm -rf build java/*/build tests/build examples/build
