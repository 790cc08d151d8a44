#!/bin/sh
# npm run test:kind: the scenarios of test/e2e/pools.test.ts, against the image and the chart in a kind cluster.
# It needs kind, and Docker Engine on Linux, where pods reach this machine at the gateway of kind's network.
set -eu

for program in kind docker; do
  command -v $program >/dev/null || {
    echo "npm run test:kind needs $program on PATH. npm test runs the same scenarios without it." >&2
    exit 1
  }
done

name=workerpool-$$
dir=$(mktemp -d)
export KIND_KUBECONFIG="$dir/kubeconfig" KIND_IMAGE=workerpool-operator:kind
trap 'kind delete cluster --name "$name" --kubeconfig "$KIND_KUBECONFIG"; rm -rf "$dir"' EXIT
trap 'exit 1' INT TERM

docker build --tag "$KIND_IMAGE" .
kind create cluster --name "$name" --kubeconfig "$KIND_KUBECONFIG" --wait 3m
# kindnet will crash over the simulated Nodes' addresses, but by now it has set up the only real Node.
kind load docker-image "$KIND_IMAGE" --name "$name"
KIND_HOST=$(docker inspect --format '{{.NetworkSettings.Networks.kind.Gateway}}' "$name-control-plane")
export KIND_HOST
vitest run test/e2e/pools.test.ts "$@"
