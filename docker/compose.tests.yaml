# The integration tests. The other compose files extend this service and give it LTR_TEST_URL.
services:
  tests:
    image: python:3.12-slim
    working_dir: /checkout
    # The checkout is read-only, so the container's root user leaves nothing in it.
    volumes:
      - ..:/checkout:ro
      - test-cache:/cache
    environment:
      UV_PROJECT_ENVIRONMENT: /cache/venv
      UV_CACHE_DIR: /cache/uv
      PYTHONPYCACHEPREFIX: /cache/bytecode
      HYPOTHESIS_STORAGE_DIRECTORY: /tmp/hypothesis
      PYTEST_ADDOPTS: -p no:cacheprovider
    command: [sh, -c, "pip install --quiet uv && uv run --frozen pytest tests/integration"]

volumes:
  test-cache:
