# The official OpenSearch image, which has the LTR plugin. Security is off, so the port is on loopback only.
#   docker compose -f docker/compose.yaml up --wait
#   docker compose -f docker/compose.yaml run --rm tests
# OPENSEARCH_VERSION picks the image, which has the plugin from 2.19.0. LTR_PORT picks the port.
# Only `docker-compose config` has checked this file. No container has been started from it.
name: ltr-plugin

services:
  opensearch:
    image: opensearchproject/opensearch:${OPENSEARCH_VERSION:-3.5.0}
    environment:
      discovery.type: single-node
      cluster.routing.allocation.disk.threshold_enabled: "false"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      DISABLE_SECURITY_PLUGIN: "true"
      OPENSEARCH_JAVA_OPTS: -Xms1g -Xmx1g
    ports:
      - 127.0.0.1:${LTR_PORT:-9200}:9200
    volumes:
      - data:/usr/share/opensearch/data
    healthcheck:
      test: [CMD, curl, --silent, --fail, "http://localhost:9200/_cluster/health?wait_for_status=yellow&timeout=2s"]
      interval: 3s
      retries: 60

  tests:
    extends: {file: compose.tests.yaml, service: tests}
    profiles: [tests]
    depends_on:
      opensearch:
        condition: service_healthy
    environment:
      LTR_TEST_URL: http://opensearch:9200

volumes:
  # One volume a version: an engine cannot open the data of a newer one.
  data:
    name: ltr-plugin-opensearch-${OPENSEARCH_VERSION:-3.5.0}
  test-cache:
