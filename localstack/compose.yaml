# docs/verification.md has the steps to deploy template.yaml into this.
name: sqskit

services:
  localstack:
    # 4.14.0 is the last release that needs no account. A later image needs the token too.
    image: ${LOCALSTACK_IMAGE:-localstack/localstack:4.14.0}
    ports:
      - 127.0.0.1:4566:4566
    environment:
      LOCALSTACK_AUTH_TOKEN: ${LOCALSTACK_AUTH_TOKEN:-}
      DISABLE_EVENTS: "1"
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock # it runs each function in a container
