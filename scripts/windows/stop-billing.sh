#!/bin/sh
set -eu
exec kubectl --namespace billing scale deployment billing --replicas 0
