# Elasticsearch 8 and 9, stock and with the o19s LTR plugin. Security is off, so ports are on loopback only.
# Name the service you want: es8, es9, es8-ltr or es9-ltr, or one of these with tests- before it.
#   docker compose -f docker/compose.elasticsearch.yaml up --wait es9-ltr
#   docker compose -f docker/compose.elasticsearch.yaml run --rm tests-es9-ltr
# Only `docker-compose config` has checked this file. The o19s versions are tags whose downloads have not been tried.
name: ltr-plugin-elasticsearch

x-engine: &engine
  environment:
    discovery.type: single-node
    cluster.routing.allocation.disk.threshold_enabled: "false"
    xpack.security.enabled: "false"
    ES_JAVA_OPTS: -Xms1g -Xmx1g
  healthcheck:
    test: [CMD, curl, --silent, --fail, "http://localhost:9200/_cluster/health?wait_for_status=yellow&timeout=2s"]
    interval: 3s
    retries: 60

# A release of the plugin fits one version of the engine, which its tag names.
x-with-plugin: &with-plugin
  context: .
  dockerfile_inline: |
    ARG VERSION
    FROM elasticsearch:$${VERSION}
    ARG VERSION
    ARG PLUGIN
    RUN TAG="v$${PLUGIN}-es$${VERSION}" && bin/elasticsearch-plugin install --batch \
        "https://github.com/o19s/elasticsearch-learning-to-rank/releases/download/$${TAG}/ltr-plugin-$${TAG}.zip"

services:
  es8:
    <<: *engine
    profiles: [es8, tests-es8]
    image: elasticsearch:8.18.6
    ports: ["127.0.0.1:9208:9200"]

  es9:
    <<: *engine
    profiles: [es9, tests-es9]
    image: elasticsearch:9.0.8
    ports: ["127.0.0.1:9209:9200"]

  es8-ltr:
    <<: *engine
    profiles: [es8-ltr, tests-es8-ltr]
    build:
      <<: *with-plugin
      args: {VERSION: 8.18.6, PLUGIN: 1.5.10}
    ports: ["127.0.0.1:9218:9200"]

  es9-ltr:
    <<: *engine
    profiles: [es9-ltr, tests-es9-ltr]
    build:
      <<: *with-plugin
      args: {VERSION: 9.0.8, PLUGIN: 1.5.12}
    ports: ["127.0.0.1:9219:9200"]

  tests-es8:
    extends: {file: compose.tests.yaml, service: tests}
    profiles: [tests-es8]
    depends_on: {es8: {condition: service_healthy}}
    environment: {LTR_TEST_URL: "http://es8:9200"}

  tests-es9:
    extends: {file: compose.tests.yaml, service: tests}
    profiles: [tests-es9]
    depends_on: {es9: {condition: service_healthy}}
    environment: {LTR_TEST_URL: "http://es9:9200"}

  tests-es8-ltr:
    extends: {file: compose.tests.yaml, service: tests}
    profiles: [tests-es8-ltr]
    depends_on: {es8-ltr: {condition: service_healthy}}
    environment: {LTR_TEST_URL: "http://es8-ltr:9200"}

  tests-es9-ltr:
    extends: {file: compose.tests.yaml, service: tests}
    profiles: [tests-es9-ltr]
    depends_on: {es9-ltr: {condition: service_healthy}}
    environment: {LTR_TEST_URL: "http://es9-ltr:9200"}

volumes:
  test-cache:
